"""The worker process. It imports no more than its jobs need, as each library costs memory."""

import os
import pickle
import signal
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple, NoReturn

import mujoco

# The jobs' modules load their kernels now, so that the first job does not wait for that.
import gap_monitor.checks.dynamics.learner
import gap_monitor.diagnosis.jobs  # noqa: F401
from gap_monitor.checks.jobs import on_progress
from gap_monitor.config.schema import Config
from gap_monitor.runtime import pipe
from gap_monitor.runtime.priority import lower_session_priority
from gap_monitor.runtime.sensor_link import SensorStart
from gap_monitor.runtime.watchdog import IDLE_BEAT, STEP_BEAT, WATCH_PERIOD
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.memory import release_compiler, release_freed_memory

#: A function whose context manager watches range sensors and cameras on a thread.
SensorService = Callable[[Config, Robot, SensorStart], AbstractContextManager[None]]


class WorkerSetup(NamedTuple):
    """What the node has loaded. A user's file may since have changed.

    So the worker reads none, but a camera policy and what that looks at.
    """

    config: Config
    robot: Robot
    sensor_service: SensorService | None


class _Heartbeat:
    """Writes the beats that ``watchdog`` reads, and never blocks."""

    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self._descriptor, self._due = descriptor, 0.0

    def beat(self, kind: bytes) -> None:
        with suppress(BlockingIOError):  # The node has long been paused.
            os.write(self._descriptor, kind)
        self._due = time.monotonic() + WATCH_PERIOD

    def note_step(self) -> None:
        if time.monotonic() >= self._due:
            self.beat(STEP_BEAT)


def serve(descriptor: int, heartbeat_descriptor: int) -> None:
    """Answer each job on a connection with its result, until the node closes it.

    The first message is a pickled ``WorkerSetup`` with a ``SensorStart`` or None. It is answered
    with None once the worker is ready.
    """
    signal.signal(signal.SIGTERM, _exit)
    with suppress(OSError):  # In ``top``, a fork would have the name of the node.
        Path("/proc/self/comm").write_text("gap_worker")
    mujoco.set_mju_user_warning(lambda _text: None)  # Or MuJoCo would write MUJOCO_LOG.TXT.
    heartbeat = _Heartbeat(heartbeat_descriptor)
    on_progress.set(heartbeat.note_step)
    with suppress(EOFError, ConnectionError), Connection(descriptor) as connection:
        pickled_setup, start = pipe.receive(connection)
        config, robot, sensor_service = pickle.loads(pickled_setup)
        del pickled_setup
        with sensor_service(config, robot, start) if sensor_service else nullcontext():
            lower_session_priority()
            release_compiler()
            pipe.send(connection, None)
            while True:
                heartbeat.beat(IDLE_BEAT)
                if connection.poll(WATCH_PERIOD):
                    pipe.send(connection, pipe.receive(connection).run(config, robot))
                    release_freed_memory()


def _exit(*_signal: object) -> NoReturn:
    """Handle SIGTERM by raising SystemExit, so that the sensors' node leaves the ROS graph."""
    sys.exit()
