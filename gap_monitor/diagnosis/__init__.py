"""Finds the cause of a gap, by rerunning the twin over recent data under each hypothesis.

``scheduler`` decides when, and hands a window of recent data to one of two ``jobs``:
``explain`` asks why the residuals have left the baseline, and ``standing_gaps`` asks how the robot
differs from the model. Both take ``candidates`` from the registry in ``twin.parameters``, then
``fitting`` and ``ranking`` find the best, and ``naming`` decides whether a change's best fit is
sure enough. ``attribution`` turns the results into findings.
"""
