"""The ``csv`` section: for each signal, the best of the columns that might hold it."""

from pathlib import Path

import numpy as np

from gap_monitor.io.logs.table_file import unit_in
from gap_monitor.tools.init.body import RobotBody
from gap_monitor.tools.init.csv_abbreviations import abbreviated_families
from gap_monitor.tools.init.csv_headers import (
    COMMAND_WORDS,
    DERIVED_WORDS,
    JOINT_QUANTITY_WORDS,
    MEASURED_WORDS,
    REFERENCE_WORDS,
    REQUEST_WORDS,
    TOOL_WORDS,
    BaseColumn,
    ColumnFamily,
    find_base_vectors,
    find_families,
    find_joint_column,
    find_planar_columns,
)
from gap_monitor.tools.init.csv_preview import ColumnPreview, preview_recording
from gap_monitor.tools.init.csv_slices import draft_slices
from gap_monitor.tools.init.csv_time import draft_time
from gap_monitor.tools.init.draft import (
    ColumnDraft,
    ColumnMap,
    CsvDraft,
    Draft,
    Guess,
    SourceDraft,
    alternatives,
    guess_if,
    round_rate,
)

#: The longest pulse width, in µs. A throttle column with larger values is taken for 16-bit PWM.
MAX_PULSE_WIDTH = 2500
PWM_FULL_SCALE = 65535
#: A *hold* is a run of rows with the same command. The control period is estimated from the holds
#: only if the preview has more of them than this.
MIN_HOLDS = 20
#: The standard deviation of the holds' lengths must also be below this share of their mean.
MAX_HOLD_VARIATION = 0.3


def draft_csv(path: Path, body: RobotBody, draft: Draft) -> float:
    """Fill in ``csv``. Returns the rate at which the robot is controlled, in Hz."""
    return _CsvDrafter(path, body, draft).run()


class _CsvDrafter:
    def __init__(self, path: Path, body: RobotBody, draft: Draft) -> None:
        self._path = path
        self._recording = preview_recording(path)
        self._body = body
        self._draft = draft
        self._joint_column: Guess[str] | None = None
        self._maps: dict[str, ColumnMap] = {"state": {}, "command": {}, "goal": {}}
        #: For each group, the first column that was mapped.
        self._first_columns: dict[str, ColumnPreview] = {}

    def run(self) -> float:
        recording = self._recording
        families = [] if recording.is_numbered else self._named_families()
        if self._body.joints:
            self._map_joint_state(families)
        if goals := [family for family in families if "goal" in family.words]:
            self._map_family("goal", "position", goals)
        commands = self._ranked_commands(families)
        if commands:
            self._map_commands(commands)
        self._map_base()
        has_positions = any(name.endswith("/position") for name in self._joint_signals())
        if recording.is_numbered or (self._body.joints and not has_positions):
            draft_slices(
                self._path, recording, len(self._body.joints), self._expected_command, self._maps
            )
        self._draft.csv = section = CsvDraft(
            joint=self._joint_column,
            state=self._maps["state"],
            command=self._maps["command"],
            goal=self._maps["goal"] or None,
        )
        clock = draft_time(recording, section)
        is_long = self._joint_column is not None
        interval = clock.interval(self._first_columns.get("state"), is_long=is_long)
        if commands and (command := self._first_columns["command"]).values.size:
            hold = _rows_per_command(command) * clock.interval(command, is_long=is_long)
            interval = max(interval, hold)
        return round_rate(1 / interval)

    def _named_families(self) -> list[ColumnFamily]:
        """The families. Those of something else, and arrays that are too long, come last."""
        count = len(self._body.driven)
        families = (
            find_families(self._recording, self._body.driven)
            or abbreviated_families(self._recording.columns, self._body.driven)
            or self._families_by_row()
        )

        def doubt(family: ColumnFamily) -> tuple[bool, bool]:
            first = family.members[0]
            return bool(family.words & DERIVED_WORDS), first.holds_lists and first.values.shape[
                1
            ] != count

        return sorted((family for family in families if not family.words & TOOL_WORDS), key=doubt)

    def _joint_signals(self) -> list[str]:
        return [name for name in self._maps["state"] if not name.startswith("base/")]

    def _families_by_row(self) -> list[ColumnFamily]:
        """The families of a log with one joint in each row: each numeric column is one."""
        joint_column = find_joint_column(self._recording.columns)
        if joint_column is None:
            return []
        self._joint_column = Guess(joint_column.header, "each row is of one joint")
        if 0 < len(np.unique(joint_column.values)) < len(self._body.joints):
            source = SourceDraft("joint_states", partial=True)
            self._draft.state = [Guess(source, "the log has only some of the joints")]
        return [
            ColumnFamily(column.header, column.words, [column])
            for column in self._recording.columns
            if column.values.size and column is not joint_column
        ]

    def _map_joint_state(self, families: list[ColumnFamily]) -> None:
        measured = [family for family in families if not family.words & REQUEST_WORDS]
        measured.sort(key=lambda family: not family.words & MEASURED_WORDS)
        for quantity in JOINT_QUANTITY_WORDS:
            candidates = [family for family in measured if family.quantity == quantity]
            if quantity == "effort":  # An effort that is never negative is a useless magnitude.
                candidates = [family for family in candidates if (family.values < 0).any()]
            if candidates:
                self._map_family("state", quantity, candidates)

    @property
    def _expected_command(self) -> str:
        """The quantity that the model's actuators take."""
        mode = self._body.actuation_mode or "position"
        return "effort" if mode == "torque" else mode

    def _ranked_commands(self, families: list[ColumnFamily]) -> list[ColumnFamily]:
        def rank(family: ColumnFamily) -> tuple[bool, bool]:
            is_other_quantity = family.quantity not in (self._expected_command, None)
            return is_other_quantity, bool(family.words & REFERENCE_WORDS)

        if self._body.rotors:  # Rotors have no state, so every family is a command.
            return sorted(families, key=rank)
        return sorted((family for family in families if family.words & COMMAND_WORDS), key=rank)

    def _map_commands(self, commands: list[ColumnFamily]) -> None:
        if self._body.rotors:
            is_pwm = float(np.nanmax(commands[0].values)) > MAX_PULSE_WIDTH
            self._map_family(
                "command", "throttle", commands, 1 / PWM_FULL_SCALE if is_pwm else None
            )
            return
        quantity = commands[0].quantity or self._expected_command
        self._map_family("command", quantity, commands)
        if quantity != self._expected_command:
            mode = "torque" if quantity == "effort" else quantity
            self._draft.actuators = {
                "mode": Guess(mode, "as the log's commands are; add kp and kd")
            }

    def _map_family(
        self, group: str, quantity: str, candidates: list[ColumnFamily], scale: float | None = None
    ) -> None:
        """Map ``quantity`` of every joint to the first candidate, and note the other candidates."""
        family = candidates[0]
        notes = alternatives([candidate.members[0].header for candidate in candidates])
        if isinstance(family.pattern, list):
            notes.append("check that each column is this joint's")
        elif "{joint}" not in family.pattern and not self._joint_column:
            notes.append("in the order of joints")
        notes += [f"{member.header} is empty" for member in family.members if member.is_empty]
        notes += [
            f"check {member.header}: {member.caution}"
            for member in family.members
            if member.caution
        ]
        self._first_columns.setdefault(group, family.members[0])
        if isinstance(family.pattern, list):
            patterns = dict(zip(self._body.driven, family.pattern, strict=True))
        else:
            patterns = {"{joint}": family.pattern}
        for joint, pattern in patterns.items():
            entry = self._entry(pattern, family.members[0], scale)
            self._maps[group][f"{joint}/{quantity}"] = guess_if(entry, notes)

    def _map_base(self) -> None:
        columns = self._recording.columns
        if self._body.is_floating:
            for vector in find_base_vectors(columns):
                note = "by its name"
                if vector.signal == "base/linear_velocity":
                    note = "add frame: world if it is along the world's axes"
                sign = -1.0 if vector.order == "gravity" and self._points_up(vector) else None
                entry = self._entry(vector.pattern, vector.column, sign, vector.order)
                self._first_columns.setdefault(vector.group, vector.column)
                self._maps[vector.group][vector.signal] = Guess(entry, note)
        is_wheeled = not self._body.driven
        if self._body.is_floating or is_wheeled:
            for planar in find_planar_columns(columns, is_wheeled=is_wheeled):
                entry = self._entry(planar.pattern, planar.column)
                if planar.group == "state":
                    self._first_columns.setdefault("state", planar.column)
                self._maps[planar.group].setdefault(planar.signal, Guess(entry, "by its name"))

    def _points_up(self, gravity: BaseColumn) -> bool:
        """Whether a vector called gravity is its opposite, as an accelerometer at rest reads."""
        header = gravity.pattern.replace("{axis}", "z")
        column = next(column for column in self._recording.columns if column.header == header)
        return bool(np.nanmean(column.values[:, -1]) > 0)

    def _entry(
        self,
        pattern: str,
        column: ColumnPreview,
        scale: float | None = None,
        order: str | None = None,
    ) -> str | ColumnDraft:
        file = column.file if self._recording.is_split else None
        entry = ColumnDraft(pattern, scale, file, unit_in(column.header), order)
        return pattern if entry == ColumnDraft(pattern) else entry


def _rows_per_command(column: ColumnPreview) -> float:
    """For how many rows each command is held, if that is regular; else 1."""
    changes = np.flatnonzero(np.diff(column.values, axis=0).any(axis=1))
    holds = np.diff(changes)
    is_regular = len(holds) > MIN_HOLDS and holds.std() < MAX_HOLD_VARIATION * holds.mean()
    return float(np.median(holds)) if is_regular else 1.0
