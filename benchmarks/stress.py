"""Whether the failures that ``stress`` finds in the twin happen on the stand-in robots too.

Each is planted at the moment that the twin started from, and judged by the same rule on the plant's
true state. Usage: python benchmarks/stress.py [SEED ...]
"""

import sys

import numpy as np

from gap_monitor.demo.faults import Fault
from gap_monitor.demo.robots import robot_named
from gap_monitor.episodes.evaluator import Evaluator, signal_row
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.parallel import available_cores, parallel_map
from gap_monitor.tools.stress.search import find_margins
from gap_monitor.tools.stress.what_if import WhatIf
from gap_monitor.twin.parameters.bodies import ground_friction
from gap_monitor.twin.parameters.registry import stress_axes
from planted import log_of

START, SECONDS = 3.0, 5.0
#: Those that a stand-in can plant with the same meaning.
CAUSES = (
    "command_delay",
    "actuator_strength",
    "actuator_lag",
    "gains",
    "joint_friction",
    "payload",
    "external_force",
    "surface_friction",
    "sensor_bias",
)


def fails_on_the_plant(setup, what_if, plant):
    robot, period = setup.robot, 1 / setup.config.rate
    evaluator, goal = (
        Evaluator(setup.config, robot, setup.task),
        np.full(len(robot.layout.goal), np.nan),
    )
    evaluator.start("")
    for frame in log_of(setup, plant, what_if.start / 1e9 + what_if.seconds).frames():
        goal = frame.goal.rows[-1] if len(frame.goal.rows) else goal
        if frame.time > what_if.start:
            state = robot.home.copy()
            state[1 : 1 + robot.model.nq + robot.model.nv] = *plant.data.qpos, *plant.data.qvel
            row = signal_row(
                robot.observe(state[None])[0], np.full(len(robot.layout.command), np.nan), goal
            )
            evaluator.step(period, row, row)
    metrics = evaluator.results()
    return bool(metrics.get("falls") or what_if.failure_in(metrics))


def run(name, seed, causes=CAUSES):
    """For each failure: its cause, and whether the plant fails at half, at size and at sure."""
    kind, config = robot_named(name)
    setup = Setup.load(config)
    what_if = WhatIf(setup, log_of(setup, kind((), seed), START + SECONDS).frames(), START, SECONDS)
    what_if.judge_by({})
    axes = [
        own
        for own in stress_axes(setup.config, setup.robot, ground_friction(setup.robot))
        if own.cause in causes
    ]

    def planted(margin):
        none = next(own.none for own in axes if own.cause == margin["cause"])
        sizes = (none + margin["size"]) / 2, margin["size"], margin["sure"]
        faults = [
            Fault(margin["cause"], what_if.start / 1e9, margin["where"], size) for size in sizes
        ]
        return margin["cause"], [
            own.size and fails_on_the_plant(setup, what_if, kind([own], seed)) for own in faults
        ]

    return parallel_map(
        planted,
        [own for own in find_margins(what_if, axes, {}, available_cores()) if own["size"]],
        available_cores(),
    )


def main(seeds):
    for name in ("arm", "quadruped", "drone"):
        found = [own for seed in seeds for own in run(name, seed)]
        counts = []
        for title, results in zip(
            ("half", "size", "sure"), zip(*(own for _, own in found), strict=True), strict=True
        ):
            known = [own for own in results if own is not None]
            counts.append(f"{title}: {sum(known)} of {len(known)}")
        unsure = [cause for cause, own in found if own[2] is False]
        print(
            f"{name} fails at {'; '.join(counts)}. Not at sure: {', '.join(unsure) or 'none'}",
            flush=True,
        )


if __name__ == "__main__":
    main([*map(int, sys.argv[1:])] or [100, 101, 102])
