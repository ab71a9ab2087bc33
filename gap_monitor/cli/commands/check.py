"""``check``."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout
from functools import partial
from typing import Any

from gap_monitor.cli import arguments
from gap_monitor.cli.loading import read
from gap_monitor.cli.printing import channel_table, print_json, printable
from gap_monitor.config.values import assignment
from gap_monitor.monitor.channels import ChannelErrors
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_log, recorded_description
from gap_monitor.ros import environment
from gap_monitor.tools.check.items import OK, PROBLEM, WARNING, Item
from gap_monitor.tools.check.observed import Observed
from gap_monitor.tools.check.rollout import roll_out
from gap_monitor.tools.check.simulator import sim_to_sim
from gap_monitor.utils.errors import InputError, MismatchError

FOUND_A_PROBLEM = 1
_GOAL = "SIGNAL=NUMBER, such as base/linear_velocity_x=0.5"
MODEL_PATIENCE = 10.0  # s


PURPOSE = "Check a config on a log, or else on the live graph"


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_config(parser)
    parser.add_argument("log", nargs="?", metavar="LOG", help="a bag, a CSV file or a replay")
    parser.add_argument("--rollout", metavar="LOG", help="a run from the training simulator")
    parser.add_argument(
        "--goal", action="append", default=[], metavar="SIGNAL=VALUE", help="for the policy's trial"
    )
    parser.add_argument(
        "--seconds",
        type=arguments.number(float, 1, 3600),
        default=5.0,
        metavar="N",
        help="to listen for",
    )
    arguments.add_json(parser)


def run(args: Namespace) -> int:
    with redirect_stdout(sys.stderr):  # A user's policy may print.
        items, result = _preflight(args)
    passed = all(item.level != PROBLEM for item in items)
    if args.json:
        print_json({"ok": passed, "checks": [item._asdict() for item in items], **result})
    else:
        print(printable("\n".join(_lines(items, result))))
    return 0 if passed else FOUND_A_PROBLEM


def _preflight(args: Namespace) -> tuple[list[Item], dict[str, Any]]:
    wanted = dict(assignment("--goal", text, _GOAL) for text in args.goal)
    describe = partial(recorded_description, [args.log]) if args.log else partial(_live_model, args)
    setup = Setup.load(args.config, args.set, allow_code=args.allow_code, describe=describe)
    items = [Item("model", WARNING, note, "Set model.packages.") for note in setup.robot.notes]
    observed = Observed(setup)
    if args.log:
        items += _read(observed, setup, args.log) or observed.items()
    elif reason := environment.why_unavailable():
        text = f"The live graph cannot be seen: {reason}"
        items.append(Item("topics", PROBLEM, text, "Source ROS 2, or give a log."))
    else:
        from gap_monitor.ros.survey import survey

        try:
            items += survey(observed, args.seconds, args.ros_args)
        except InputError as error:
            items.append(Item("types", PROBLEM, str(error)))
    result: dict[str, Any] = {"channels": observed.channels(), "rollout": None, "sim_to_sim": None}
    if setup.policy:
        item, result["rollout"] = roll_out(setup, wanted, observed.goal)
        items.append(item)
    if args.rollout:
        simulated = Observed(setup)
        items += _read(simulated, setup, args.rollout)
        own, result["sim_to_sim"] = sim_to_sim(simulated, result["channels"])
        items += own
    return items, result


def _read(observed: Observed, setup: Setup, path: str) -> list[Item]:
    """Nothing, unless the log does not fit the config at all."""
    log = open_log(path, setup.config, setup.robot.layout)
    try:
        observed.take(read(log))
    except MismatchError as error:
        return [Item("names", PROBLEM, str(error), "Correct the config.")]
    return []


def _live_model(args: Namespace, topic: str) -> str:
    environment.require()
    from gap_monitor.ros.description import wait_for_description

    return wait_for_description(topic, args.ros_args, MODEL_PATIENCE)


def _lines(items: list[Item], result: dict[str, Any]) -> list[str]:
    lines = []
    for key, title in (("channels", "the robot"), ("sim_to_sim", "the training simulator")):
        if result[key]:
            lines += [
                f"The twin's error on {title}",
                *channel_table(
                    {
                        n: ChannelErrors(c["unit"], c["rms"], c["bias"], c["hold_rms"])
                        for n, c in result[key].items()
                    }
                ),
                "",
            ]
    for item in sorted(items, key=lambda own: (OK, WARNING, PROBLEM).index(own.level)):
        lines.append(
            f"{item.level:8} {item.check:10} {item.message.rstrip('.')}. {item.remedy}".rstrip()
        )
    problems = sum(item.level == PROBLEM for item in items)
    return [*lines, "", f"{problems or 'No'} problem{'s' * (problems != 1)}."]
