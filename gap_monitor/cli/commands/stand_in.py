"""``stand-in``."""

from argparse import ArgumentParser, Namespace

from gap_monitor.cli import arguments
from gap_monitor.cli.commands.demo import FAULT_AT
from gap_monitor.ros import environment

PURPOSE = "Run only the demo's robot, as a ROS 2 node"


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_demo_robot(parser)


def run(args: Namespace) -> None:
    from gap_monitor.demo.robots import robot_named

    kind, _ = robot_named(args.robot)
    faults = kind.plan(args.fault, FAULT_AT if args.fault_at is None else args.fault_at)
    environment.require()
    from gap_monitor.ros.stand_in import run_stand_in

    run_stand_in(kind(faults, args.seed), args.ros_args)
