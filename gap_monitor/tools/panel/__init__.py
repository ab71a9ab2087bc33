"""``panel``: runs the policy in the twin on every case of a panel, for a report's sim side."""
