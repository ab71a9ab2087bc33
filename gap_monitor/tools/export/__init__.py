"""``export``: a log's transitions, with labels, for training."""
