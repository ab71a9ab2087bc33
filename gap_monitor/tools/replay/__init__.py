"""The ``replay`` and ``baseline`` commands, which run the monitor over logs."""
