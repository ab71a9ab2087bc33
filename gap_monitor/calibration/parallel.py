"""The number of jobs for a command that has no ``--jobs``."""

from gap_monitor.parallel import cores

__all__ = ["cores"]
