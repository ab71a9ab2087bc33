"""``replay`` and ``baseline``: the monitor over logs."""
