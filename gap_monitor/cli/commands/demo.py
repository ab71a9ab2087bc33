"""``demo`` and ``stand-in``."""

import tempfile
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from gap_monitor.cli import arguments
from gap_monitor.cli.commands.demo_panel import demo_panel
from gap_monitor.cli.loading import read
from gap_monitor.cli.printing import alert_line, episode_line, print_json, print_summary, say
from gap_monitor.demo.faults import Fault
from gap_monitor.demo.plant import Plant
from gap_monitor.demo.robots import robot_named, simulate
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.setup import Setup
from gap_monitor.monitor.summary import RunSummary
from gap_monitor.ros import environment
from gap_monitor.tools.replay.baseline import learn_baseline
from gap_monitor.tools.replay.run import replay_log

FAULT_AT, AFTER_FAULT = 15.0, 7.0
#: s of a separate healthy run to learn from, when the fault comes too early to learn live.
COMMISSIONING = 20.0


PURPOSE = "Run a stand-in robot and the monitor, and show the result"


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_demo_robot(parser)
    arguments.add_overrides(parser)
    parser.add_argument(
        "--seconds", type=arguments.number(float, 1, 10**6), metavar="N", help="how long to run"
    )
    arguments.add_out(parser)
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    if args.robot.lower() == "panel":
        demo_panel(args)
        return
    kind, config = robot_named(args.robot)
    start = args.fault_at
    if start is None:
        start = min(FAULT_AT, 0.7 * args.seconds) if args.seconds else FAULT_AT
    seconds = args.seconds or start + AFTER_FAULT
    fault = next(iter(kind.plan(args.fault, start)), None)
    if fault and fault.start >= seconds:
        say("The run ends before the fault would strike.")
        fault = None
    setup = Setup.load(config, args.set)
    out = args.out or Path(tempfile.mkdtemp(prefix="gap_monitor_demo_"))
    if fault:
        say(f"Due at {fault.start:g} s, unknown to the monitor: {_words(fault)}.")
        if fault.start < 1.3 * setup.config.detector.learning_time + 1:
            say("That is too early to learn live, so a baseline comes first, from a healthy run.")
            healthy = _log(kind((), args.seed, run=1), COMMISSIONING, setup)
            setup = learn_baseline(setup, [read(healthy)])[0]
    if reason := environment.why_unavailable():
        say(f"No ROS 2 here: {reason}. Running the same engine without ROS, in virtual time.")
        plant = kind([fault] if fault else [], args.seed)
        result = replace(replay_log(setup, _log(plant, seconds, setup), out, read), log=None)
    else:
        result = _over_ros(args, setup, config, fault, seconds, out)
    named = fault and fault._replace(cause=kind.CAUSES.get(fault.cause, fault.cause))._asdict()
    if args.json:
        print_json(result.to_json() | {"transport": "none" if reason else "ros2", "fault": named})
        return
    print()
    print_summary(result)
    if fault:
        after = [a.start - fault.start for a in result.alerts if a.start >= fault.start]
        verdict = f"First alert {min(after):.2f} s later." if after else "No alert followed."
        print(f"\nPlanted at {fault.start:g} s: {_words(fault)}. {verdict}")
    print(f"Records and replays: {out}")


def _words(fault: Fault) -> str:
    return f"{fault.cause} of {fault.size:g} at {fault.where}"


def _log(plant: Plant, seconds: float, setup: Setup) -> StreamLog:
    return StreamLog(simulate(plant, seconds), seconds, setup.config, setup.robot.layout)


def _over_ros(
    args: Namespace, setup: Setup, config: Path, fault: Fault | None, seconds: float, out: Path
) -> RunSummary:
    environment.require()
    environment.isolate()
    from gap_monitor.ros.demo import run_demo

    monitor = [
        "run",
        str(config),
        f"--out={out}",
        "--relearn",
        *(f"--set={entry}" for entry in args.set),
    ]
    if setup.baseline:
        setup.save_baseline(out / "baseline.json")
        monitor.append(f"--baseline={out / 'baseline.json'}")
    robot = ["stand-in", args.robot, f"--seed={args.seed}"]
    robot += [f"--fault={fault.cause}", f"--fault-at={fault.start}"] if fault else ["--fault=none"]
    say(f"Starting the robot and the monitor as two ROS 2 processes, for {seconds:g} s.")

    def show(kind: str, event: Any) -> None:
        if kind != "state":
            say(f"  {alert_line(event) if kind == 'alert' else episode_line(event)}")
        elif event[1] != "stale" or event[0] < seconds:  # It signs off as stale.
            say(f"  {event[0]:.1f} s: {event[1]}")

    return run_demo(monitor, robot, seconds, show)
