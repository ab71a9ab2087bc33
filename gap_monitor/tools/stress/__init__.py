"""``stress``: how much change the policy survives in the twin."""
