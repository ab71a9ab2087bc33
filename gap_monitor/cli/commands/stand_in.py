"""The ``stand-in`` subcommand."""

from argparse import ArgumentParser, Namespace

from gap_monitor.cli import arguments
from gap_monitor.ros import environment

PURPOSE = "Run only the demo's robot, as a ROS 2 node"


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_demo_robot(parser)


def run(args: Namespace) -> None:
    from gap_monitor.demo.robots import DEFAULT_FAULT_START, robot_named

    plant_type = robot_named(args.robot).plant_type
    start = DEFAULT_FAULT_START if args.fault_at is None else args.fault_at
    faults = plant_type.plan(args.fault, start)
    environment.require()
    from gap_monitor.ros.stand_in import run_stand_in

    run_stand_in(plant_type(faults, args.seed), args.ros_args)
