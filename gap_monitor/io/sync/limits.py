"""Bounds on what the aligner takes and holds."""

#: A reading of this magnitude or more is invalid. No robot gives such a value in SI units, and the
#: square of any smaller value is still finite.
MAX_READING = 1e9
#: The most items in a queue; the oldest are dropped. This bounds the memory while no frame empties
#: the queue.
MAX_QUEUED = 50_000
