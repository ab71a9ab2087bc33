"""The ``view`` command: a run's replays as a recording for Rerun."""
