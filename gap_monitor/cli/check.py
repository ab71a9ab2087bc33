"""``check``."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from functools import partial
from typing import Any

from gap_monitor.cli.logs import read
from gap_monitor.cli.printing import channel_table, print_json, printable
from gap_monitor.config.values import assignment
from gap_monitor.errors import InputError, MismatchError
from gap_monitor.logs.opening import open_log, recorded_description
from gap_monitor.preflight.items import OK, PROBLEM, WARNING, Item
from gap_monitor.preflight.observed import Observed
from gap_monitor.preflight.rollout import roll_out
from gap_monitor.preflight.simulator import sim_to_sim
from gap_monitor.ros import environment
from gap_monitor.setting_up import Setup

FOUND_A_PROBLEM = 1
_GOAL = "SIGNAL=NUMBER, such as base/linear_velocity_x=0.5"
MODEL_PATIENCE = 10.0  # s


def check(args: Namespace) -> int:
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
            lines += [f"The twin's error on {title}", *channel_table(result[key]), ""]
    for item in sorted(items, key=lambda own: (OK, WARNING, PROBLEM).index(own.level)):
        lines.append(
            f"{item.level:8} {item.check:10} {item.message.rstrip('.')}. {item.remedy}".rstrip()
        )
    problems = sum(item.level == PROBLEM for item in items)
    return [*lines, "", f"{problems or 'No'} problem{'s' * (problems != 1)}."]
