"""``Monitor.step`` at 50 Hz, in turn with bare MuJoCo and policy calls for the same work."""

import copy
import gc
import math
import time
from contextlib import closing
from typing import NamedTuple

import mujoco
import numpy as np
import onnxruntime

from benchmarks.speed import robots
from gap_monitor.diagnosis.jobs import FindStandingGapsJob
from gap_monitor.monitor.builder import build_monitor
from gap_monitor.runtime.worker import Worker
from gap_monitor.twin.physics import make_accurate
from rigs import g1

#: s between timed calls, so that the CPU's caches go cold as they do in the node.
PERIOD = 0.02
STEP_TWIN_TIMESTEP = 0.002  # s
SHADOW_TWIN_TIMESTEP = 0.004  # s
#: Ticks before any is timed. They also fill the window that the worker diagnoses.
WARM_UP_TICKS = 250
#: s of log that are timed at most, which ends before the Go1 leaves its policy mode.
MAX_TIMED_SECONDS = 50
#: The monitor and the bare calls alternate after this many ticks, so that a change in the
#: computer's speed affects both.
BATCH_TICKS = 50
#: Jobs that are submitted before each batch, to keep the worker busy.
JOBS_PER_BATCH = 2
#: s that the worker gets to start.
WORKER_START = 5


class RobotSnapshot(NamedTuple):
    state: np.ndarray  # The step twin's estimate.
    command: np.ndarray


def snapshot_of(monitor):
    state, command = monitor.predictor.twin.estimate, monitor.buffers.commands.rows[-1]
    return RobotSnapshot(state.copy(), command.copy())


class BareTwin(NamedTuple):
    model: mujoco.MjModel
    data: mujoco.MjData
    steps: int  # In one tick.


class BareCalls:
    """Ten 2 ms steps, five 4 ms steps and the policy twice: what no tick could do without."""

    def __init__(self, setup):
        self._robot = setup.robot
        accurate_model = copy.copy(setup.robot.model)
        make_accurate(accurate_model, STEP_TWIN_TIMESTEP)
        self._twins = [
            bare_twin(accurate_model, STEP_TWIN_TIMESTEP),
            bare_twin(copy.copy(setup.robot.model), SHADOW_TWIN_TIMESTEP),
        ]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._policy = onnxruntime.InferenceSession(str(setup.config.policy.path), options)
        (port,) = self._policy.get_inputs()
        self._observation = {port.name: np.full((1, port.shape[-1]), 0.1, np.float32)}

    def start_from(self, snapshot):
        """MuJoCo's cost depends on the contacts, so it gets the states that the monitor had."""
        physics_state = snapshot.state[: self._robot.physics_size]
        for model, data, _ in self._twins:
            mujoco.mj_setState(model, data, physics_state, mujoco.mjtState.mjSTATE_FULLPHYSICS)
            data.ctrl[:] = self._robot.actuation.controls(snapshot.command[None])[0]
            self._robot.actuation.adjust(model, data, snapshot.command, math.nan)

    def step(self):
        for model, data, steps in self._twins:
            mujoco.mj_step(model, data, steps)
            self._policy.run(None, self._observation)


def bare_twin(model, timestep):
    model.opt.timestep = timestep
    return BareTwin(model, mujoco.MjData(model), round(PERIOD / timestep))


class DiscardingExecutor:
    """Runs no job. With no executor at all, the monitor would not even prepare them."""

    jobs_shed = 0

    def submit(self, job):
        pass

    def collect(self):
        return ()


def measure_step(options, folder):
    setup = robots.legged_setup_with_baseline()
    seconds = WARM_UP_TICKS * PERIOD + min(MAX_TIMED_SECONDS, options.seconds / 2)
    frames = list(robots.simulated_frames(setup, robots.LeggedRobot(), seconds))
    name = robots.LeggedRobot.__name__
    yield describe(name, *time_ticks(setup, DiscardingExecutor(), frames))
    with closing(Worker(setup)) as worker:
        yield describe(f"{name} beside a diagnosis", *time_ticks(setup, worker, frames))
    if g1.FOLDER.is_dir():
        setup, frames = robots.humanoid_setup_and_frames(folder, seconds)
        yield describe("G1", *time_ticks(setup, DiscardingExecutor(), frames))


def describe(case, tick_times, bare_times):
    ticks, bare = (1e3 * np.percentile(times, [50, 99, 100]) for times in (tick_times, bare_times))
    return (
        f"{case}: the median, the 99th percentile and the worst tick are "
        f"{(ticks / bare[0]).round(1)} times the median of the bare calls "
        f"({ticks.round(2)} ms; the bare calls {bare.round(2)} ms)"
    )


def time_ticks(setup, executor, frames):
    """The s that each tick took after the warm-up, and those that the bare calls took for it."""
    monitor = build_monitor(setup, executor=executor, sensor_watch=None)
    bare_calls = BareCalls(setup)
    for frame in frames[:WARM_UP_TICKS]:
        monitor.step(frame)
    window = monitor.background.scheduler.recent.window(0)
    job = FindStandingGapsJob(window=window, long_window=window, known_gaps=())
    time.sleep(WORKER_START)
    gc.freeze()  # As the node does.

    tick_times = []
    bare_times = []
    for first in range(WARM_UP_TICKS, len(frames), BATCH_TICKS):
        for _ in range(JOBS_PER_BATCH):
            executor.submit(job)
        snapshots = []
        for frame in frames[first : first + BATCH_TICKS]:
            tick_times.append(time_next_period(monitor.step, frame))
            snapshots.append(snapshot_of(monitor))
        for snapshot in snapshots:
            bare_calls.start_from(snapshot)
            bare_times.append(time_next_period(bare_calls.step))
    return tick_times, bare_times


def time_next_period(function, *arguments):
    """Sleep until the next period starts, and return the s that the call then takes."""
    time.sleep(PERIOD - time.monotonic() % PERIOD)
    began = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began
