"""``demo ROBOT``: plants a fault in a stand-in robot, and shows what the monitor makes of it.

The demos are in ``cli`` because they join the stand-ins and the monitor, and neither of those may
import the other.
"""

import json
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from gap_monitor.cli.demo_folder import DEMO_BASELINE_NAME, NAMESPACE, output_folder, start_afresh
from gap_monitor.cli.loading import read
from gap_monitor.cli.printing import alert_line, episode_line, print_json, print_summary, say
from gap_monitor.demo.faults import Fault
from gap_monitor.demo.plant import Plant
from gap_monitor.demo.robots import DEFAULT_FAULT_START, DemoRobot, robot_named, simulate
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.setup import Setup
from gap_monitor.monitor.summary import RunSummary
from gap_monitor.ros import environment
from gap_monitor.tools.replay.baseline import learn_baseline
from gap_monitor.tools.replay.run import replay_log
from gap_monitor.utils.json_types import JsonObject

#: In a short run, the fault starts after this fraction of ``--seconds``.
FAULT_START_SHARE = 0.7
#: The demo expects learning a baseline live to take this many times ``detector.learning_time``,
#: because that setting counts only the time in which the robot moves.
LEARNING_FACTOR = 1.3
#: s that the worker may then take to calibrate the twin and fit the baseline, on a busy computer.
FITTING_TIME = 20


def run_fault_demo(args: Namespace) -> None:
    robot = robot_named(args.robot)
    fault, seconds = _schedule(args, robot)
    setup = Setup.load(robot.config, args.set).in_namespace(NAMESPACE)
    out = output_folder(args.out)
    start_afresh(setup, out)
    if fault:
        say(f"Due at {fault.start:g} s, unknown to the monitor: {_describe(fault)}.")
        live = LEARNING_FACTOR * setup.config.detector.learning_time + FITTING_TIME
        if fault.start < max(live, robot.plant_type.BASELINE_TIME):
            say("That is too early to learn live, so a baseline comes first, from a healthy run.")
            plant = robot.plant_type((), args.seed, run=1)
            healthy = log_of(plant, plant.BASELINE_TIME, setup)
            setup = learn_baseline(setup, [read(healthy)])[0]

    why_no_ros = environment.why_unavailable()
    if why_no_ros:
        say(f"No ROS 2 here: {why_no_ros}. Running the same engine without ROS, in virtual time.")
        plant = robot.plant_type([fault] if fault else [], args.seed)
        summary = replace(replay_log(setup, log_of(plant, seconds, setup), out, read), log=None)
    else:
        monitor_words = _monitor_command(robot.config, args.set, setup, out)
        summary = _run_over_ros(monitor_words, _stand_in_command(args, fault), seconds)

    if args.json:
        transport = "none" if why_no_ros else "ros2"
        planted = _fault_to_json(fault, robot) if fault else None
        print_json(summary.to_json() | {"transport": transport, "fault": planted})
    else:
        _print_outcome(summary, fault, out)


def log_of(plant: Plant, seconds: float, setup: Setup) -> StreamLog:
    """A log that simulates the plant as it is read."""
    return StreamLog(simulate(plant, seconds), seconds, setup.config, setup.robot.layout)


def _schedule(args: Namespace, robot: DemoRobot) -> tuple[Fault | None, float]:
    """The fault to plant, and the length of the run in s."""
    if args.fault_at is not None:
        start = args.fault_at
    elif args.seconds:
        start = min(DEFAULT_FAULT_START, FAULT_START_SHARE * args.seconds)
    else:
        start = DEFAULT_FAULT_START
    seconds = args.seconds or start + robot.plant_type.TIME_AFTER_FAULT
    faults = robot.plant_type.plan(args.fault, start)
    if faults and start >= seconds:
        say("The run ends before the fault would strike.")
        return None, seconds
    return (faults[0] if faults else None), seconds


def _monitor_command(config: Path, overrides: list[str], setup: Setup, out: Path) -> list[str]:
    """The arguments that start the monitor. Saves the setup's baseline, if any, for it to load."""
    words = ["run", str(config), f"--out={out}", "--relearn"]
    words += [f"--set={override}" for override in overrides]
    words.append(f"--set=name={json.dumps(setup.config.name, ensure_ascii=False)}")
    if setup.baseline:
        setup.save_baseline(out / DEMO_BASELINE_NAME)
        words.append(f"--baseline={out / DEMO_BASELINE_NAME}")
    return words


def _stand_in_command(args: Namespace, fault: Fault | None) -> list[str]:
    words = ["stand-in", args.robot, f"--seed={args.seed}"]
    if fault is None:
        return [*words, "--fault=none"]
    return [*words, f"--fault={fault.cause}", f"--fault-at={fault.start}"]


def _run_over_ros(monitor_words: list[str], robot_words: list[str], seconds: float) -> RunSummary:
    environment.require()
    environment.isolate()
    from gap_monitor.ros.demo import run_demo

    def show(kind: str, event: Any) -> None:
        if kind == "alert":
            say(f"  {alert_line(event)}")
        elif kind == "episode":
            say(f"  {episode_line(event)}")
        else:
            time, health = event
            is_sign_off = health == "stale" and time >= seconds
            if not is_sign_off:
                say(f"  {time:.1f} s: {health}")

    say(f"Starting the robot and the monitor as two ROS 2 processes, for {seconds:g} s.")
    return run_demo(monitor_words, robot_words, seconds, show)


def _describe(fault: Fault) -> str:
    return f"{fault.cause} of {fault.size:g} at {fault.where}"


def _fault_to_json(fault: Fault, robot: DemoRobot) -> JsonObject:
    """The planted fault as JSON, with its cause renamed to the one that the monitor should name."""
    cause = robot.plant_type.CAUSES.get(fault.cause, fault.cause)
    return fault._replace(cause=cause)._asdict()


def _print_outcome(summary: RunSummary, fault: Fault | None, out: Path) -> None:
    print()
    print_summary(summary)
    if fault:
        delays = [
            alert.start - fault.start for alert in summary.alerts if alert.start >= fault.start
        ]
        verdict = f"First alert {min(delays):.2f} s later." if delays else "No alert followed."
        print(f"\nPlanted at {fault.start:g} s: {_describe(fault)}. {verdict}")
    print(f"Records and replays: {out}")
