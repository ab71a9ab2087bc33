"""Running the user's policy under its training contract.

The *contract* says how state and goal become the network's input, and how its action becomes a
command. ``contract.Policy`` is the way in; ``importing`` reads contracts that frameworks export.
"""
