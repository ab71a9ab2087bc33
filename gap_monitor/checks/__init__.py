"""The checks. Each turns one tick's inputs into findings and coverage; see ``base.Check``."""
