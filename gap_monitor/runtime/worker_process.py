"""The worker process. It imports no more than its jobs need, as each library costs memory."""

import os
import signal
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

# The jobs' modules load their kernels now, so that the first job does not wait for that.
import gap_monitor.checks.dynamics.learner
import gap_monitor.diagnosis.jobs  # noqa: F401
from gap_monitor.config.schema import Config
from gap_monitor.runtime import pipe
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.json_types import JsonObject

#: A function whose context manager watches range sensors and cameras on a thread. Its last two
#: arguments are the sensors' baselines by topic, and the file descriptor of the worker's end of the
#: ``sensor_link``.
SensorService = Callable[
    [Config, Robot, Mapping[str, JsonObject], int], AbstractContextManager[None]
]


@dataclass(frozen=True, kw_only=True)
class WorkerSetup:
    """The first message that a worker process gets. Every later one is a job."""

    config: Config
    description: str  # The model's text, if it came from a topic.
    sensor_service: SensorService | None
    sensor_baselines: Mapping[str, JsonObject]
    sensor_link: int  # A file descriptor; -1 with no service.


def serve(descriptor: int) -> None:
    """Answer each job on this connection with its result, until the node closes it."""
    _yield_the_cpu()
    signal.signal(signal.SIGTERM, _exit)
    with suppress(EOFError, ConnectionError), Connection(descriptor) as connection:
        setup: WorkerSetup = pipe.receive(connection)
        config, robot = setup.config, Robot(setup.config, setup.description)
        sensors: AbstractContextManager[None] = nullcontext()
        if setup.sensor_service:
            sensors = setup.sensor_service(config, robot, setup.sensor_baselines, setup.sensor_link)
        with sensors:
            while True:
                pipe.send(connection, pipe.receive(connection).run(config, robot))


def _exit(*_signal: object) -> NoReturn:
    """Handle SIGTERM by raising SystemExit, so that the sensors' node leaves the ROS graph."""
    sys.exit()


def _yield_the_cpu() -> None:
    with suppress(OSError, AttributeError):  # SCHED_BATCH preempts no other process on waking.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    # Linux's autogroup feature shares the CPU evenly among sessions, whatever the niceness within
    # each. So give this session's group the process's niceness too.
    if os.getsid(0) == os.getpid():
        with suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(os.nice(0)))
