"""``Monitor.step`` at 50 Hz, in turn with bare calls for the same work."""

import copy
import gc
import time
from contextlib import closing

import mujoco
import numpy as np
import onnxruntime
import subjects

from gap_monitor.diagnosis.jobs import FindStandingGapsJob
from gap_monitor.monitor.builder import build_monitor
from gap_monitor.runtime.worker import Worker
from gap_monitor.twin.physics import make_accurate

PERIOD, TURN = 0.02, 50


class Bare:
    """Ten 2 ms steps, five 4 ms steps and the policy twice, from the robot's own states."""

    def __init__(self, setup):
        self.robot, self.twins = setup.robot, []
        for timestep in (0.002, 0.004):
            model = copy.copy(setup.robot.model)
            if timestep == 0.002:
                make_accurate(model, timestep)
            model.opt.timestep = timestep
            self.twins.append((model, mujoco.MjData(model), round(PERIOD / timestep)))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(str(setup.config.policy.path), options)
        (port,) = self.session.get_inputs()
        self.feed = {port.name: np.full((1, port.shape[-1]), 0.1, np.float32)}

    def place(self, state, command):
        for model, data, _ in self.twins:
            physical = state[: self.robot.physical]
            mujoco.mj_setState(model, data, physical, mujoco.mjtState.mjSTATE_FULLPHYSICS)
            data.ctrl[:] = self.robot.actuation.controls(command[None])[0]

    def step(self):
        for model, data, steps in self.twins:
            mujoco.mj_step(model, data, steps)
            self.session.run(None, self.feed)


class Idle:
    def submit(self, job):
        pass

    def collect(self):
        return ()


def timed(call, *arguments):
    time.sleep(PERIOD - time.monotonic() % PERIOD)
    began = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - began


def step(args, folder):
    setup = subjects.commissioned()
    frames = list(subjects.frames_of(setup, subjects.LEGGED(), 5 + min(50, args.seconds / 2)))
    bare = Bare(setup)
    for busy in (False, True):
        with closing(Worker(setup)) as worker:
            monitor, times = (
                build_monitor(setup, executor=worker if busy else Idle(), sensor_watch=None),
                [],
            )
            for frame in frames[:250]:
                monitor.step(frame)
            job = FindStandingGapsJob(
                window=monitor.background.scheduler.recent.window(0), known_gaps=()
            )
            time.sleep(5)  # For the worker to start.
            gc.freeze()
            for first in range(250, len(frames), TURN):
                own, states = [], []
                for _ in range(2 * busy):
                    worker.submit(job)
                for frame in frames[first : first + TURN]:
                    own.append(timed(monitor.step, frame))
                    states.append(
                        (
                            monitor.predictor.twin.estimate.copy(),
                            monitor.buffers.commands.rows[-1].copy(),
                        )
                    )
                for seconds, state in zip(own, states, strict=True):
                    bare.place(*state)
                    times.append([seconds, timed(bare.step)])
        (own, plain), (worst, plain_worst) = 1e3 * np.percentile(times, [50, 99], axis=0)
        yield (
            f"{'with' if busy else 'no'} diagnosis: {own / plain:.2f} times the bare calls "
            f"({own:.2f} ms, {plain:.2f} ms); the 99th percentile is {worst / own:.1f} times the "
            f"median (the bare calls': {plain_worst / plain:.1f})"
        )
