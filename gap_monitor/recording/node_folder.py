"""Which folder a node uses, and what its last run has left there for it.

Robots that are given one output folder share its records and replays. The baseline, acceptances
and open alerts at its top belong to the first of them, and each other one has its in ``robots/``.
"""

import json
import os
import re
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from gap_monitor.checks.dynamics.baseline_file import BASELINE
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.accepted import ACCEPTED_NAME, load_accepted
from gap_monitor.recording.locks import locked, try_lock
from gap_monitor.recording.open_alerts import OPEN_ALERTS, OPEN_ALERTS_NAME, load_open_alerts
from gap_monitor.recording.stored_baselines import BASELINE_NAME
from gap_monitor.signals.requests import AcceptGaps, OpenAlert, Relearn, Request, RestoreAlerts
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.file_kinds import FileKind, json_of_format
from gap_monitor.utils.files import read_versioned_json
from gap_monitor.utils.output import OutputFile, clear_leftovers
from gap_monitor.utils.unit_names import folder_name

OWNER_NAME = "monitor_owner.json"
OWNER_FORMAT = "gap_monitor.owner"
OWNER_VERSION = 1
_OWNER_KIND = json_of_format("file that names a folder's robot", OWNER_FORMAT)
_MAX_OWNER_BYTES = 1 << 20
#: A running node holds the lock of this file.
_LOCK_NAME = ".running"


class NodeFolder:
    """The output folder of the node that runs ``setup`` in a ROS namespace, until ``close``.

    ``out`` is the folder that the user chose, if any. ``relearn`` ignores the stored baseline.
    Raises ``InputError`` if a node of the same robot is running on the folder. One that cannot be
    written is no error here: that becomes the ``disk`` alert.
    """

    def __init__(
        self, setup: Setup, out: Path | None, namespace: str = "/", *, relearn: bool = False
    ) -> None:
        #: The setup of this unit, with the baseline that it learned before.
        self.setup = setup.in_namespace(namespace)
        #: Lines for the log.
        self.notes: list[str] = []
        robot_id = self.setup.config.name
        self.path = (out or _default_folder(setup.config.name, robot_id)).absolute()
        #: Where this robot's baseline, acceptances and open alerts are.
        self.state_path = self._find_state(robot_id)
        self.baseline_path = self._place(BASELINE_NAME, BASELINE)
        self.alerts_path = self._place(OPEN_ALERTS_NAME, OPEN_ALERTS)
        with ExitStack() as resources:
            self._lock(resources, robot_id)
            clear_leftovers(self.state_path)
            if not (relearn or setup.has_baseline):
                self._resume_baseline()
            self.open_alerts = self._load_open_alerts()
            #: For the first frame. Being in a frame, they reach the replay too.
            self.first_requests = self._requests(relearn=relearn and not setup.has_baseline)
            self._resources = resources.pop_all()

    def close(self) -> None:
        self._resources.close()

    def _find_state(self, robot_id: str) -> Path:
        with suppress(OSError, InputError), locked(self.path):
            if _owner_of(self.path) is None:
                content = {"format": OWNER_FORMAT, "version": OWNER_VERSION, "robot_id": robot_id}
                OutputFile(self.path / OWNER_NAME, _OWNER_KIND).write_text(json.dumps(content))
        owner = _owner_of(self.path)
        if owner in (None, robot_id):
            return self.path
        state_path = self.path / "robots" / folder_name(robot_id)
        reason = f"names the robot {owner!r}" if owner else "is damaged"
        self.notes.append(
            f"{self.path / OWNER_NAME} {reason}, so {robot_id!r} keeps what it learns in "
            f"{state_path}. If what lies beside that file is this robot's, delete the file"
        )
        return state_path

    def _place(self, name: str, kind: FileKind) -> Path:
        """Where the node keeps its file ``name``. Another file of that name is left alone."""
        usual = self.state_path / name
        beside = usual.with_suffix(".monitor.json")
        if os.path.isfile(beside):
            return beside
        with suppress(OSError):
            if usual.stat().st_size and not (usual.is_file() and kind.recognizes(usual)):
                self.notes.append(
                    f"{usual} is damaged or is no {kind.noun}. It stays as it is, and the node "
                    f"starts without it and writes {beside.name}"
                )
                return beside
        return usual

    def _lock(self, resources: ExitStack, robot_id: str) -> None:
        with suppress(OSError):
            self.state_path.mkdir(parents=True, exist_ok=True)
            if not try_lock(resources.enter_context((self.state_path / _LOCK_NAME).open("ab"))):
                raise InputError(
                    f"a monitor of {robot_id!r} is already running on {self.path}. If this is "
                    "another robot, give it another namespace, name or --out"
                )

    def _resume_baseline(self) -> None:
        path = self.baseline_path
        if not os.path.isfile(path):
            return
        try:
            resumed = replace(self.setup.with_baseline(path), is_resumed=True)
            if resumed.other_unit:
                raise InputError(f"{path} was learned on {resumed.other_unit!r}")
        except InputError as error:
            self.notes.append(f"learning afresh, and then setting the old file aside: {error}")
        else:
            self.setup = resumed
            self.notes.append(f"going on from the baseline that was learned before, in {path}")

    def _load_open_alerts(self) -> tuple[OpenAlert, ...]:
        path = self.alerts_path
        try:
            return load_open_alerts(path)
        except InputError as error:
            note = f"the alerts that the last run left open are not restored: {error}"
            with suppress(OSError):
                note += f". It is now {path.replace(path.with_suffix('.unread')).name}"
            self.notes.append(note)
            return ()

    def _requests(self, *, relearn: bool) -> tuple[Request, ...]:
        requests: list[Request] = []
        if accepted := load_accepted(self.state_path / ACCEPTED_NAME):
            requests.append(AcceptGaps(accepted))
        if self.open_alerts:
            requests.append(RestoreAlerts(self.open_alerts))
            if relearn:  # As the service does, this ends the alerts that rest on the baseline.
                requests.append(Relearn())
        return tuple(requests)


def belongs_to_a_robot(folder: Path) -> bool:
    """Whether a node has kept its state in ``folder``."""
    return any(
        os.path.lexists(folder / name) for name in (OWNER_NAME, BASELINE_NAME, ACCEPTED_NAME)
    )


def _default_folder(config_name: str, robot_id: str) -> Path:
    """A folder in ROS's home, named after the config's ``name`` and the node's namespace.

    The first release left the namespace out. Such a folder goes to the first node that finds it.
    """
    root = Path(os.environ.get("ROS_HOME") or Path.home() / ".ros") / "gap_monitor"
    plain, namespaced = root / re.sub(r"[^\w-]", "_", config_name), root / folder_name(robot_id)
    if robot_id == config_name:
        return plain
    is_inherited = os.path.isdir(plain) and _owner_of(plain) in (None, robot_id)
    return plain if is_inherited and not os.path.isdir(namespaced) else namespaced


def _owner_of(folder: Path) -> str | None:
    """The id of the folder's robot: None if it names none, and empty if that cannot be read."""
    path = folder / OWNER_NAME
    if not os.path.isfile(path):
        return None
    try:
        saved = read_versioned_json("file", path, OWNER_FORMAT, OWNER_VERSION, _MAX_OWNER_BYTES)
    except (InputError, ValueError):
        return ""
    return str(saved.get("robot_id", ""))
