"""Giving the CPU to the robot's controller first."""

import os
from contextlib import suppress
from pathlib import Path


def lower_priority(niceness: int) -> None:
    """Add ``niceness`` to the nice value of every thread of this process.

    Linux keeps a priority for each thread, and imported libraries have already started threads.
    """
    with suppress(OSError):
        niceness = os.nice(niceness)
        for thread in os.listdir("/proc/self/task"):
            os.setpriority(os.PRIO_PROCESS, int(thread), niceness)


def become_background(niceness: int) -> None:
    """As ``lower_priority``, but against all other processes. This one must lead its session."""
    lower_priority(niceness)
    with suppress(OSError, AttributeError):  # SCHED_BATCH preempts no other process on waking.
        for thread in os.listdir("/proc/self/task"):
            os.sched_setscheduler(int(thread), os.SCHED_BATCH, os.sched_param(0))
    # Linux's autogroup feature shares the CPU evenly among sessions, whatever the niceness within
    # each. So give this session's group the process's niceness too.
    if os.getsid(0) == os.getpid():
        with suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(os.nice(0)))
