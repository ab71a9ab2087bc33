"""``run`` and ``play``."""

from argparse import Namespace

from gap_monitor.cli.printing import say, with_progress
from gap_monitor.errors import InputError
from gap_monitor.logs.opening import open_logs
from gap_monitor.ros import environment
from gap_monitor.setting_up import Setup


def run(args: Namespace) -> None:
    monitor = Setup.load(args.config, args.set, args.baseline, allow_code=args.allow_code).monitor()
    environment.require()
    from gap_monitor.ros.node import run_node

    run_node(monitor, args.out, args.ros_args)


def play(args: Namespace) -> None:
    setup = Setup.load(args.config, args.set)
    logs = open_logs([args.log], setup.config, setup.robot.layout)
    if len(logs) > 1:
        raise InputError(f"{args.log} holds {len(logs)} recordings; play one of them")
    environment.require()
    from gap_monitor.ros.play import play as publish

    count = publish(setup.config, with_progress(logs[0], logs[0].messages()), args.ros_args, say)
    for note in logs[0].notes:
        say(f"note: {note}")
    print(f"Published {count} messages.")
