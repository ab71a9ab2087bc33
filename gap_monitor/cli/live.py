"""``run`` and ``play``."""

from argparse import Namespace
from functools import partial

from gap_monitor.cli.logs import set_up
from gap_monitor.cli.printing import say, with_progress
from gap_monitor.errors import InputError
from gap_monitor.logs.opening import open_logs, recorded_description
from gap_monitor.ros import environment


def run(args: Namespace) -> None:
    def describe(topic: str) -> str:
        environment.require()
        from gap_monitor.ros.description import wait_for_description

        return wait_for_description(topic, args.ros_args)

    setup = set_up(args, args.baseline, describe)
    setup.check_code()
    environment.require()
    from gap_monitor.ros.node import run_node

    run_node(setup, args.out, args.ros_args, relearn=args.relearn)


def play(args: Namespace) -> None:
    setup = set_up(args, None, partial(recorded_description, [args.log]))
    logs = open_logs([args.log], setup.config, setup.robot.layout)
    if len(logs) > 1:
        raise InputError(f"{args.log} holds {len(logs)} recordings; play one of them")
    environment.require()
    from gap_monitor.ros.play import play as publish

    messages = with_progress(logs[0], logs[0].messages())
    count = publish(setup.config, setup.robot.description, messages, args.ros_args, say)
    for note in logs[0].notes:
        say(f"note: {note}")
    print(f"Published {count} messages.")
