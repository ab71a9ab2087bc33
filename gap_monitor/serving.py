"""The worker's own side. It imports no more than its jobs need, as each library costs memory.

A job comes down a pipe as one line of JSON and its arrays' bytes; its verdict goes back as a line.
Perception runs here too, on a thread with a ``link`` of its own.
"""

import json
import os
import signal
import sys
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from gap_monitor.config.load import load_config
from gap_monitor.diagnosis.jobs import Job, work
from gap_monitor.twin.robot import Robot


def send(pipe: IO[bytes], about: Any, arrays: list[NDArray[Any]]) -> None:
    forms = [(array.dtype.str, array.shape) for array in arrays]
    pipe.write(json.dumps([about, forms]).encode() + b"\n")
    for array in arrays:
        pipe.write(array.tobytes())
    pipe.flush()


def _receive(pipe: IO[bytes]) -> Job | None:
    if not (line := pipe.readline()).endswith(b"\n"):
        return None
    about, forms = json.loads(line)
    arrays = [np.empty(shape, kind) for kind, shape in forms]
    for array in arrays:
        if len(content := pipe.read(array.nbytes)) < array.nbytes:
            return None
        array[...] = np.frombuffer(content, array.dtype).reshape(array.shape)
    return Job(about, arrays)


def _give_way() -> None:
    with suppress(OSError, AttributeError):  # On waking, it takes a core from nothing else.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    # Linux may share the processor evenly among sessions, whatever the niceness within each.
    if os.getsid(0) == os.getpid():
        with suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(os.nice(0)))


def serve() -> None:
    _give_way()
    into, out = sys.stdin.buffer, sys.stdout.buffer
    if not (greeting := _receive(into)):
        return
    about = greeting.about
    path, *overrides = about["origin"]
    config = load_config(Path(path), overrides, json.loads(about["contract"]))
    robot = Robot(config, about["description"])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with ExitStack() as stack, suppress(BrokenPipeError):
        for descriptor in about["line"]:
            sensing = import_module("gap_monitor.ros.senses").sensing
            stack.enter_context(
                sensing(config, robot, about["sensors"], descriptor, about["ros_args"])
            )
        while job := _receive(into):
            out.write(work(config, robot, job).encode() + b"\n")
            out.flush()
