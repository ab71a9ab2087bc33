"""Judging colour and grey cameras by their healthy pictures, and by those of training."""
