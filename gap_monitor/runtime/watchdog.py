"""Telling a worker that is slow from one that is stuck, by its heartbeat and its CPU time.

A silent worker is judged by the CPU time that it uses, and not by the clock: on a busy computer an
honest job can take any time.
"""

import os
from collections import deque
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

#: s between the worker's heartbeats, and between the looks at them.
WATCH_PERIOD = 0.25
#: The heartbeat between two jobs, and that between two steps of a job.
IDLE_BEAT = b"i"
STEP_BEAT = b"s"
#: A silent worker stands still if it uses less than ``MIN_CPU_TIME`` s in ``STANDSTILL_LOOKS``
#: looks. That is under 2% of a core, too little to keep up, for 3 s, so the alert comes within 5 s.
#: Looks are counted in place of seconds, so that a pause of the node itself does not count.
STANDSTILL_LOOKS = 12
MIN_CPU_TIME = 0.055
#: The CPU time, in s, after which a job's step, a whole job and the start-up count as endless. Each
#: is over ten times what it takes for a legged robot; a start-up may have to compile the kernels.
STEP_CPU_LIMIT = 3.0
JOB_CPU_LIMIT = 120.0
START_CPU_LIMIT = 600.0


class Stall(Enum):
    STOPPED = auto()  # It does not ask for the CPU: it is stopped, or waits for something.
    STARVED = auto()  # It asks for the CPU, and gets none.
    ENDLESS = auto()  # It uses the CPU, and gets nowhere.


class Activity(NamedTuple):
    """What the kernel knows of a process."""

    cpu_time: float  # s that its main thread has run.
    is_runnable: bool  # Whether any of its threads runs, or waits for a core.


def activity_of(pid: int) -> Activity:
    """Read a child's activity from ``/proc``. See proc_pid_stat(5) for the fields."""
    cpu_time, is_runnable = 0.0, False
    for thread in os.listdir(f"/proc/{pid}/task"):
        with suppress(OSError):  # The thread has just ended.
            fields = Path(f"/proc/{pid}/task/{thread}/stat").read_text().rpartition(")")[2].split()
            is_runnable |= fields[0] == "R"
            if int(thread) == pid:
                cpu_time = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return Activity(cpu_time, is_runnable)


class Watchdog:
    """Judges one worker process. Call ``look`` every ``WATCH_PERIOD``."""

    def __init__(self) -> None:
        self._has_started = False
        self._silence: deque[Activity] = deque(maxlen=STANDSTILL_LOOKS + 1)
        self._job_began = self._step_began = 0.0  # In s of CPU time.

    def look(self, beats: bytes, activity: Activity, patience: int = 1) -> Stall | None:
        """How the worker has stalled, if it has. ``beats`` are those since the last look.

        ``patience`` is a factor on the CPU time that the running job may take.
        """
        used = activity.cpu_time
        if beats:
            self._has_started, self._step_began = True, used
            self._silence.clear()
        if IDLE_BEAT in beats:
            self._job_began = used
        self._silence.append(activity)
        is_long_silent = len(self._silence) > STANDSTILL_LOOKS
        if is_long_silent and used - self._silence[0].cpu_time < MIN_CPU_TIME:
            runnable = sum(earlier.is_runnable for earlier in self._silence)
            return Stall.STARVED if runnable > STANDSTILL_LOOKS / 2 else Stall.STOPPED
        if not self._has_started:
            return Stall.ENDLESS if used > START_CPU_LIMIT else None
        is_step_endless = used - self._step_began > patience * STEP_CPU_LIMIT
        is_job_endless = used - self._job_began > patience * JOB_CPU_LIMIT
        return Stall.ENDLESS if is_step_endless or is_job_endless else None
