"""Time inside the monitor: whole nanoseconds, so that a replay computes exactly as the node did."""

SECOND = 10**9
MILLISECOND = 10**6


def nanoseconds(seconds: float) -> int:
    return round(seconds * SECOND)
