"""Planted faults on the stand-in robots.

``plans`` decides which runs there are, ``runs`` puts the monitor and the twinless ``detectors``
over each, ``scoring`` judges the alerts of one run, and ``report`` sums them up as Markdown.
"""
