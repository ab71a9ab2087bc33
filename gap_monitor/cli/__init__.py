"""The ``gap-monitor`` command."""
