"""The monitor's verdicts on robots that it was not built on: real logs, and a second engine.

``hardware`` and ``simulated`` list the trials, ``running`` runs the monitor on them, ``scoring``
judges its alerts, and ``report`` and ``curve`` make the tables.
"""
