"""Putting the samples of many topics on one clock, and joining them into frames."""
