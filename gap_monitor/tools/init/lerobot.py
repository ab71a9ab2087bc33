"""The ``lerobot`` section: a dataset's unit, and which of its values are which joints."""

from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from gap_monitor.config.values import UNUSED
from gap_monitor.io.logs.lerobot_info import MAX_ANGLE, bare_name, data_files, read_info
from gap_monitor.io.logs.parquet_table import ParquetTable
from gap_monitor.tools.init.body import RobotBody
from gap_monitor.tools.init.draft import Draft, Guess, PolicyDraft
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats

_FEATURES = ("observation.state", "action")
#: The most rows that are looked at.
MAX_ROWS = 3000
#: LeRobot clips a share of a joint's range to this. An angle in degrees often goes further.
MAX_PERCENT = 100.0


def draft_lerobot(root: Path, body: RobotBody, draft: Draft) -> float:
    """Fill in ``lerobot``. Returns the dataset's rate in Hz."""
    info = read_info(root)
    for key in _FEATURES:
        if key not in info.features:
            raise InputError(
                f"{root}: {unknown('feature', key, info.features)}. Run init without --log, and "
                "name the features in lerobot.state and lerobot.command"
            )
    state_names, command_names = (info.features[key] for key in _FEATURES)
    states, commands = _first_rows(root, len(state_names), len(command_names))
    section: dict[str, object] = {"unit": _unit(states)}
    joint_of = {bare_name(joint): joint for joint in body.joints}
    order = [joint_of.get(bare_name(name), UNUSED) for name in state_names]
    if not set(body.joints) <= set(order):
        unmatched = iter([joint for joint in body.joints if joint not in order])
        order = [next(unmatched, UNUSED) if joint == UNUSED else joint for joint in order]
        section["joints"] = Guess(order, f"in the order of {_listing(state_names)}")
        if absent := list(unmatched):
            body.keep_joints(set(order))
            draft.joints = Guess(body.joints, f"the dataset has no value for {', '.join(absent)}")
    if command_names != state_names:
        driven = _driven_joints(order, states, commands)
        note = f"in the order of {_listing(command_names)}, by the position that follows each"
        section["command_joints"] = Guess(driven, note)
    draft.lerobot = section
    draft.policy = Guess(PolicyDraft(external=True), "a dataset does not hold its policy")
    return info.rate


def _listing(names: list[str]) -> str:
    return ", ".join(names) if any(names) else "the unnamed values"


def _first_rows(root: Path, state_width: int, command_width: int) -> tuple[Floats, Floats]:
    """The states and the commands, each (rows, width), of the first rows that have both."""
    states, commands = [], []
    with closing(ParquetTable(data_files(root)[0])) as table:
        for record in islice(table.records([table.column(key) for key in _FEATURES]), MAX_ROWS):
            cells = (None if isinstance(cell, str) else cell for cell in record.cells)
            state, command = (np.atleast_1d(np.array(cell, float)) for cell in cells)
            fits = (len(state), len(command)) == (state_width, command_width)
            if fits and np.isfinite([*state, *command]).all():
                states.append(state)
                commands.append(command)
    if not states:
        raise InputError(f"{root}: its rows do not have the shape of info.json")
    return np.array(states), np.array(commands)


def _unit(states: Floats) -> Guess[str]:
    largest = float(np.abs(states).max())
    reason = f"the positions reach {largest:.3g}"
    if largest <= MAX_ANGLE:
        return Guess("rad", reason)
    if largest > MAX_PERCENT:
        return Guess("deg", f"{reason}. Give scale and offset where the model counts otherwise")
    return Guess("percent", f"of each joint's range in the model, as {reason}; or deg")


def _driven_joints(order: list[str], states: Floats, commands: Floats) -> list[str]:
    """For each command, the joint in ``order`` whose position stays nearest to it."""
    distances = np.array([np.abs(states - command[:, None]).mean(axis=0) for command in commands.T])
    joint_of = dict(zip(*linear_sum_assignment(distances), strict=True))
    return [order[joint_of[i]] if i in joint_of else UNUSED for i in range(commands.shape[1])]
