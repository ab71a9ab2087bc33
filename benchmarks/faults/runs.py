"""Planning the runs, and running the monitor and the baselines over each."""

import sys
import zlib
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from baselines import Baselines

from gap_monitor.demo import robots
from gap_monitor.demo.faults import Fault
from gap_monitor.demo.forklift import Forklift
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.replay.baseline import learn_baseline

sys.path.insert(0, str(Path(__file__).parents[2] / "test"))
from rigs import go1

#: The forklift's scanner and camera have benchmarks/perception.py.
ROBOTS = robots.ROBOTS | {"go1": go1.Go1, "forklift": Forklift}
#: s: of the healthy run that is learned from, and of the longest piece of healthy running.
BASELINE, PIECE = 180.0, 300.0
ONSET, WATCHED = (3.5, 6.0), {"forklift": 8.0}
#: The size that is no fault, where that is not zero.
NEUTRAL = dict.fromkeys(
    ("actuator_strength", "geometry", "sensor_scale", "sensor_noise", "action_scale", "gains"), 1.0
) | {"observation": 1.0}
SIZELESS = ("sensor_frozen", "sensor_stale", "joint_order", "second_commander", "sensor_frame")
PAIRED = ("payload", "joint_friction", "actuator_strength", "command_delay", "sensor_bias")


class Plan(NamedTuple):
    robot: str
    seed: int
    run: int
    faults: list
    factor: float
    seconds: float


class Result(NamedTuple):
    plan: Plan
    alerts: list
    scores: np.ndarray  # Rows of time, and each baseline's score.


def sized(kind, cause, where, factor):
    size = kind.FAULTS[cause][where]
    if cause in ("saturation", "surface_friction"):
        return size * {0.5: 1.3, 2: 0.7}.get(factor, 1)
    if cause == "control_rate":
        return 1e9 / kind.CONTROL_PERIOD / (1 + factor)
    neutral = NEUTRAL.get(cause, 0.0)
    if cause == "command_delay":
        neutral = kind.COMMAND_DELAY / 1e9
    elif (cause, where) in (("inertia", "frame"), ("payload", "forks")):
        neutral = 1.0 if cause == "inertia" else 800.0
    return neutral + factor * (size - neutral)


def plans(robot, seed, args):
    kind, watched = ROBOTS[robot], WATCHED.get(robot, 4.2)

    def planted(causes, factor):
        run = zlib.crc32(repr((causes, float(factor))).encode())
        rng = np.random.default_rng([seed, run])
        start, places = rng.uniform(*ONSET), [str(rng.choice(list(kind.FAULTS[c]))) for c in causes]
        faults = [
            Fault(c, start, w, sized(kind, c, w, factor))
            for c, w in zip(causes, places, strict=True)
        ]
        return Plan(robot, seed, run, faults, factor, start + watched)

    for piece in range(int(np.ceil(args.healthy / PIECE))):
        yield Plan(robot, seed, 2 + piece, [], 0, min(PIECE, args.healthy - piece * PIECE))
    for factor in args.sizes:
        for cause in kind.FAULTS if args.causes is None else set(args.causes) & kind.FAULTS.keys():
            if factor == 1 or cause not in SIZELESS:
                yield planted([cause], factor)
    rng, paired = np.random.default_rng(seed), [cause for cause in PAIRED if cause in kind.FAULTS]
    for _ in range(args.pairs):
        yield planted(rng.choice(paired, 2, replace=False).tolist(), 1)


@cache
def setup_of(robot):
    return (
        Setup.load(go1.CONFIG, go1.OVERRIDES)
        if robot == "go1"
        else Setup.load(robots.robot_named(robot)[1], ["perception=null"])
    )


def frames_of(plan):
    setup, plant = setup_of(plan.robot), ROBOTS[plan.robot](plan.faults, plan.seed, plan.run)
    stream = robots.simulate(plant, plan.seconds)
    for frame in StreamLog(stream, plan.seconds, setup.config, setup.robot.layout).frames():
        # What the ROS graph would say: a second publisher is there once its messages are.
        for i, source in enumerate(setup.config.sources):
            frame.topics.publishers[i] = 1 + plant.struck.size("second_commander", source.topic, 0)
        yield frame


def commission(unit):
    setup = setup_of(unit[0])
    frames = list(frames_of(Plan(*unit, 1, [], 0, BASELINE)))
    return learn_baseline(setup, [frames])[0].baseline, Baselines(setup, frames)


def run(plan, commissioned):
    healthy, baselines = commissioned
    monitor, alerts = offline_monitor(replace(setup_of(plan.robot), baseline=healthy)), {}

    def watched():
        for frame in frames_of(plan):
            alerts.update({alert.id: alert.to_json() for alert in monitor.step(frame).alerts})
            yield frame

    scores = baselines.scores(watched())
    return Result(plan, [alert for alert in alerts.values() if alert["level"] != "info"], scores)
