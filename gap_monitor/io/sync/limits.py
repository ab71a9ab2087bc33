"""Bounds on what the aligner takes and holds."""

#: A reading this large is invalid. No robot gives it in SI units, and its square is still finite.
MAX_READING = 1e9
#: Items in a queue. It bounds the memory while no frame takes them; the oldest are dropped.
MAX_QUEUED = 50_000
