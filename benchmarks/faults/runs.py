"""Running the monitor and the twinless detectors over a planned run."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

from benchmarks.common import BASELINE_RUN
from benchmarks.faults.detectors import DetectorScores, TwinlessDetectors
from benchmarks.faults.plans import PLANTS, RunPlan
from gap_monitor.alerts.alert import Alert
from gap_monitor.checks.dynamics.baseline import Baseline
from gap_monitor.demo.robots import robot_named
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.replay.baseline import learn_baseline
from rigs import go1
from rigs.stand_ins import simulated_log

#: s of healthy running that the monitor and the detectors learn from.
BASELINE_SECONDS = 180.0


class Commissioning(NamedTuple):
    """What was learned from a unit's healthy run."""

    baseline: Baseline
    detectors: TwinlessDetectors


class RunResult(NamedTuple):
    plan: RunPlan
    alerts: list[Alert]  # Warnings and errors, each as it was last updated.
    scores: DetectorScores


@cache
def load_setup(robot):
    if robot == "go1":
        return Setup.load(go1.CONFIG, go1.OVERRIDES)
    _, config = robot_named(robot)
    return Setup.load(config, ["perception=null"])


def simulate_frames(plan):
    setup = load_setup(plan.unit.robot)
    plant = PLANTS[plan.unit.robot](plan.faults, plan.unit.seed, plan.run)
    for frame in simulated_log(setup, plant, plan.seconds).frames():
        # What the ROS graph would say: a second publisher is there once its messages are.
        for index, source in enumerate(setup.config.sources):
            extra_publishers = plant.active_faults.size("second_commander", source.topic, 0)
            frame.topics.publishers[index] = 1 + extra_publishers
        yield frame


def commission(unit):
    setup = load_setup(unit.robot)
    frames = list(simulate_frames(RunPlan(unit, BASELINE_RUN, BASELINE_SECONDS)))
    commissioned, _ = learn_baseline(setup, [frames])
    return Commissioning(commissioned.baseline, TwinlessDetectors(setup, frames))


def run_plan(plan, commissioning):
    monitor = offline_monitor(replace(load_setup(plan.unit.robot), baseline=commissioning.baseline))
    latest_by_id = {}

    def monitored_frames():
        """The monitor sees each frame on its way to the detectors, so that none is stored."""
        for frame in simulate_frames(plan):
            for alert in monitor.step(frame).alerts:
                latest_by_id[alert.id] = alert
            yield frame

    scores = commissioning.detectors.score(monitored_frames())
    alerts = [alert for alert in latest_by_id.values() if alert.needs_attention]
    return RunResult(plan, alerts, scores)
