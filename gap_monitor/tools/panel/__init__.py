"""``panel``: the policy on every case of a panel in the twin, as the sim side of a report."""
