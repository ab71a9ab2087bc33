"""Giving the CPU to the robot's controller first."""

import os
from contextlib import suppress
from pathlib import Path


def lower_priority(niceness: int) -> None:
    """Add ``niceness`` to the nice value of every thread, and let none interrupt another process.

    Linux keeps a priority for each thread, and imported libraries have already started threads.
    Later threads and child processes inherit both settings.
    """
    with suppress(OSError, AttributeError):
        niceness = os.nice(niceness)
        for thread in map(int, os.listdir("/proc/self/task")):
            os.setpriority(os.PRIO_PROCESS, thread, niceness)
            if os.sched_getscheduler(thread) == os.SCHED_OTHER:
                os.sched_setscheduler(thread, os.SCHED_BATCH, os.sched_param(0))


def lower_session_priority() -> None:
    """Make this process's niceness count against all others, if it leads its session.

    Linux's autogroup feature shares the CPU evenly among sessions, whatever the niceness in each.
    """
    if os.getsid(0) == os.getpid():
        with suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(os.nice(0)))
