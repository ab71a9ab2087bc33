"""The column map of a CSV log, from the words in its headers."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gap_monitor.tools.init.body import Body
from gap_monitor.tools.init.tables import Cells, find_time, read_recording, words
from gap_monitor.tools.init.text import Draft, Guess
from gap_monitor.tools.init.topics import round_rate
from gap_monitor.utils.jit import Floats

_COMMAND = {
    "target",
    "targets",
    "cmd",
    "command",
    "commands",
    "action",
    "actions",
    "control",
    "ctrl",
}
_COMMAND |= {"con", "u", "des", "desired", "ref", "reference", "setpoint", "pwm", "throttle"}
_QUANTITIES = {
    "velocity": {"dq", "qd", "v", "vel", "qvel", "velocity", "velocities", "speed"},
    "effort": {"tau", "torque", "torques", "effort", "efforts", "force"},
    "position": {"q", "pos", "qpos", "position", "positions", "angle", "angles"},
}
_VECTORS = {
    "angular_velocity": {"gyro", "gyroscope", "omega", "angvel", "angular", "ang", "w"},
    "linear_velocity": {"linvel", "vel", "velocity", "linear", "lin", "v"},
    "position": {"pos", "position", "p"},
}
_PLANAR = {
    "base/linear_velocity_x": r"(^|_)(vx|v|speed|lin\w*_x|linear)$",
    "base/linear_velocity_y": r"(^|_)(vy|lin\w*_y)$",
    "base/angular_velocity_z": r"(^|_)(wz|w|omega|v?yaw_?rate|vyaw|ang\w*_z|angular)$",
}
_PLACE = {"base/position_x": "x", "base/position_y": "y", "base/orientation_z": "yaw|theta"}


class Family(NamedTuple):
    """Columns that hold one quantity of every joint or rotor."""

    pattern: str | list[str]
    words: set[str]
    members: list[Cells]

    @property
    def quantity(self) -> str | None:
        return next((name for name, own in _QUANTITIES.items() if own & self.words), None)

    @property
    def values(self) -> Floats:
        return np.concatenate([cells.values.ravel() for cells in self.members])


def draft_columns(path: Path, body: Body, draft: Draft) -> float:
    """Fill in ``csv``. Returns the rate at which the robot is controlled."""
    columns, in_files = read_recording(path)
    time, unit, step = find_time(columns)
    csv: Draft = {"time": time.name, "time_unit": Guess(unit, f"rows are {step:.3g} s apart then")}
    groups: dict[str, Draft] = {"state": {}, "command": {}, "goal": {}}

    def entry(cells: Cells, column: str, **more: Any) -> Any:
        more |= {"file": cells.file} if in_files else {}
        return {"column": column, **more} if more else column

    def put(group: str, signal: str, fitting: list[Family], **more: Any) -> None:
        first, others = fitting[0], ", ".join(own.members[0].name for own in fitting[1:4])
        why = [f"or {others}"] * bool(others) + ["in the order of joints"] * (
            "{joint}" not in first.pattern and "joint" not in csv
        )
        patterns = {signal: first.pattern}
        if isinstance(first.pattern, list):
            names = [signal.replace("{joint}", joint) for joint in body.driven]
            patterns = dict(zip(names, first.pattern, strict=True))
        for name, pattern in patterns.items():
            own = entry(first.members[0], str(pattern), **more)
            groups[group][name] = Guess(own, "; ".join(why)) if why else own

    families = _families(columns, body.driven, in_files)
    if not families and (key := _joint_column(columns)):
        csv["joint"] = Guess(key.name, "each row is of one joint")
        if 0 < len(np.unique(key.values)) < len(body.joints):
            source = {"topic": "joint_states", "partial": True}
            draft["state"] = [Guess(source, "the log has only some of the joints")]
        families = [
            Family(c.name, words(c.name), [c]) for c in columns if c.values.size and c is not key
        ]
    sent = [own for own in families if own.words & _COMMAND or body.rotors]
    for quantity in _QUANTITIES if body.joints else ():
        fitting = [
            f for f in families if f.quantity == quantity and not f.words & {*_COMMAND, "goal"}
        ]
        # An effort that is never negative is a magnitude, and of no use.
        if fitting := [own for own in fitting if quantity != "effort" or (own.values < 0).any()]:
            fitting.sort(key=lambda own: not own.words & {"meas", "measured", "actual"})
            put("state", f"{{joint}}/{quantity}", fitting)
    if fitting := [own for own in families if "goal" in own.words]:
        put("goal", "{joint}/position", fitting)
    wanted = {"torque": "effort", None: "position"}.get(body.mode, body.mode)
    sent.sort(
        key=lambda f: (f.quantity not in (wanted, None), bool(f.words & {"des", "desired", "ref"}))
    )
    if sent and body.rotors:
        largest = float(np.nanmax(sent[0].values))
        put("command", "{joint}/throttle", sent, **{"scale": 1 / 65535} if largest > 2500 else {})
    elif sent:
        quantity = str(sent[0].quantity or wanted)
        put("command", f"{{joint}}/{quantity}", sent)
        if quantity != wanted:
            mode = {"effort": "torque"}.get(quantity, quantity)
            draft["actuators"] = {"mode": Guess(mode, "as the log's commands are; add kp and kd")}
    if body.floats:
        for signal, (cells, pattern) in _vectors(columns).items():
            why = "add frame: world if it is along the world's axes" * ("linear" in signal)
            groups["state"][signal] = Guess(entry(cells, pattern), why or "by its name")
    if body.floats or not body.driven:
        for group, signal, cells in _planar(columns, drives=not body.driven):
            groups[group].setdefault(signal, Guess(entry(cells, cells.name), "by its name"))
    draft["csv"] = csv | {group: own for group, own in groups.items() if own or group != "goal"}
    return round_rate(_share_of_changes(sent) / step)


def _families(columns: list[Cells], names: list[str], in_files: bool) -> list[Family]:
    found, by_name = [], {(cells.file, cells.name.lower()): cells for cells in columns}
    for cells in columns if names else ():
        around = words(Path(cells.file).stem) if in_files else set()
        if cells.is_list and cells.values.shape[-1] >= len(names):
            found.append(Family(f"{cells.name}[{{index}}]", words(cells.name) | around, [cells]))
            continue
        named = re.sub(re.escape(names[0]), "{joint}", cells.name, count=1, flags=re.I)
        numbered = re.sub(r"(?<!\d)[01](?!.*\d)", "{index}", cells.name)
        first = int("1" in re.findall(r"\d+", cells.name)[-1:])
        for pattern in [own for own in (named, numbered) if own != cells.name]:
            spelled = [
                pattern.replace("{joint}", n).replace("{index}", str(i + first))
                for i, n in enumerate(names)
            ]
            members = [by_name.get((cells.file, name.lower())) for name in spelled]
            counts_on = (
                "{index}" in pattern
                and (cells.file, pattern.replace("{index}", "0").lower()) in by_name
            )
            if all(own and own.values.size for own in members) and not (first and counts_on):
                own_words = words(re.sub(r"\{\w+\}", " ", pattern)) | around
                written = spelled if first and "{index}" in pattern else pattern
                found.append(Family(written, own_words, [own for own in members if own]))
    return found


def _joint_column(columns: list[Cells]) -> Cells | None:
    parts, keys = {"joint", "motor", "servo", "name"}, {"idx", "id", "index"}
    return next(
        (c for c in columns if words(c.name) & parts and words(c.name) <= parts | keys), None
    )


def _vectors(columns: list[Cells]) -> dict[str, tuple[Cells, str]]:
    names = {cells.name for cells in columns}
    found: dict[str, tuple[Cells, str]] = {}
    for cells in columns:
        stem = cells.name[:-1]
        if (
            cells.name.endswith("x")
            and {f"{stem}y", f"{stem}z"} <= names
            and not words(stem) & {*_COMMAND, "goal"}
        ):
            kinds = [
                kind
                for kind, own in _VECTORS.items()
                if own & words(stem) or (kind == "position" and not stem)
            ]
            for kind in ["orientation"] if f"{stem}w" in names else kinds[:1]:
                found.setdefault(f"base/{kind}", (cells, f"{stem}{{axis}}"))
    return found


def _planar(columns: list[Cells], *, drives: bool) -> list[tuple[str, str, Cells]]:
    found = []
    for cells in columns:
        name, asked = (
            re.sub(r"\W+", "_", cells.name.lower()),
            words(cells.name) & {*_COMMAND, "goal"},
        )
        group = ("command" if drives else "goal") if asked else "state"
        patterns = _PLANAR | (
            {s: f"(^|_)({p})$" for s, p in _PLACE.items()} if drives and not asked else {}
        )
        signals = [signal for signal, pattern in patterns.items() if re.search(pattern, name)]
        if (
            signals
            and (drives or asked)
            and (group, signals[0]) != ("command", "base/linear_velocity_y")
        ):
            found.append((group, signals[0], cells))
    return found


def _share_of_changes(sent: list[Family]) -> float:
    """Of the rows, where each command is held for the same number of them."""
    values = sent[0].members[0].values if sent else np.zeros((0, 1))
    gaps = np.diff(np.flatnonzero(np.diff(values, axis=0).any(axis=1)))
    return 1 / float(np.median(gaps)) if len(gaps) > 20 and gaps.std() < 0.3 * gaps.mean() else 1.0
