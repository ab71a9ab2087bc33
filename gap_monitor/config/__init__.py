"""The YAML config: its declaration, and reading it."""
