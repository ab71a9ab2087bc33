"""Judging the sensors of force: an accelerometer, force-torque sensors, and sensors of contact.

A *meter* follows one sensor, and keeps a few statistics of it. ``learning`` runs the same meters
over healthy data, and the highest values that they reach there set the checks' thresholds.
"""
