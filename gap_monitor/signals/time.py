"""Time inside the monitor: whole nanoseconds, so that a replay computes exactly as the node did."""

SECOND = 10**9
MILLISECOND = 10**6
#: The most seconds that one tick adds to a count, so that a pause in the data is no evidence.
MAX_TICK = 0.25


def nanoseconds(seconds: float) -> int:
    return round(seconds * SECOND)
