"""A 500 Hz loop like a controller's, which prints by how many ms each of its wake-ups was late.

Usage: python -m benchmarks.speed.control_loop SECONDS ordinary|real-time
It prints nothing if a real-time priority is asked for and not permitted.
"""

import gc
import os
import sys
import time

PERIOD = 0.002  # s
WORK = 0.0002  # s of each period for which the loop is busy.
#: In the middle of the range of ``SCHED_FIFO``, which is 1 to 99.
REAL_TIME_PRIORITY = 50


def make_real_time(pid):
    """Returns whether that was permitted."""
    try:
        os.sched_setscheduler(pid, os.SCHED_FIFO, os.sched_param(REAL_TIME_PRIORITY))
    except PermissionError:
        return False
    return True


def wake_up_delays(seconds):
    """Run the loop. Returns how late it woke each time, in s."""
    delays = []
    due = time.monotonic()
    for _ in range(round(seconds / PERIOD)):
        due = max(due + PERIOD, time.monotonic())
        time.sleep(max(0.0, due - time.monotonic()))
        woke = time.monotonic()
        delays.append(woke - due)
        while time.monotonic() < woke + WORK:
            pass
    return delays


def main():
    seconds, priority = sys.argv[1:]
    if priority == "real-time" and not make_real_time(os.getpid()):
        return
    gc.disable()
    for delay in wake_up_delays(float(seconds)):
        print(1e3 * delay)


if __name__ == "__main__":
    main()
