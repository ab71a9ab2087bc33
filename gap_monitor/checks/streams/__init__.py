"""Checks that need no model: topic timing, and whether signals agree with each other."""
