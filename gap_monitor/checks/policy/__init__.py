"""The policy check: the commands that were sent against those that the policy would send.

Read ``comparison`` first: it states the problem, and how the other modules divide it.
"""
