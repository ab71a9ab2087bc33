"""From messages to aligned frames, and the checks that need no model."""
