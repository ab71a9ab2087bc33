"""Paired episodes: the same metrics on the robot and in the shadow twin, and their records."""
