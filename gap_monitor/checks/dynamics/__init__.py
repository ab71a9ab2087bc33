"""The change detector: the step twin's residuals against this robot's healthy baseline."""
