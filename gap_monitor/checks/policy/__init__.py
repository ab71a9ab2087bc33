"""The policy check: the commands that were sent against those that the policy would send."""
