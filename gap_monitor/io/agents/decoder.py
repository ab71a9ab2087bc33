"""From a message of agents to a ``Sighting``, in the frame of the robot's own position."""

import re
import zlib
from fnmatch import fnmatchcase

import numpy as np

from gap_monitor.config.agents import KINDS, ODOMETRY, POSE, AgentsConfig, OriginConfig
from gap_monitor.config.schema import Config
from gap_monitor.io.agents.parsing import Entry, entries_in
from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.io.messages.stamps import first_stamp
from gap_monitor.signals.sightings import Sighting
from gap_monitor.utils import rotations
from gap_monitor.utils.jit import Floats

#: What TF may call the robot's base.
BASE_FRAMES = ("base_link", "base_footprint", "base")
#: A row with a larger number is corrupt. UTM coordinates stay below it.
MAX_VALUE = 1e8


def id_hash(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


class SightingDecoder:
    """Decodes one of ``AgentsConfig.sources``. A sighting's time is still its message's stamp."""

    def __init__(self, config: Config, source: int) -> None:
        assert config.agents is not None
        self._agents: AgentsConfig = config.agents
        self._source, (self._settings, peer, _) = source, config.agents.sources[source]
        self._base_frames = BASE_FRAMES if peer is None else ()
        self._world_frame = (config.frame or "odom").lstrip("/")
        self._frames_start = re.split(r"[*?\[]", self._settings.frames or "")[0].strip("/").encode()
        self._only_id = self._settings.topic if self._settings.type in (ODOMETRY, POSE) else ""

    def decode(self, raw: bytes) -> Sighting | None:
        """None for a TF message without agents."""
        try:
            return self._decode(raw)
        except BadMessageError as error:
            return Sighting(self._source, problem=str(error))

    def _decode(self, raw: bytes) -> Sighting | None:
        settings = self._settings
        if self._frames_start not in raw:
            return None  # Most are about joints, and not worth decoding.
        entries = entries_in(raw, settings.type)
        if settings.frames:
            entries = [e for e in entries if fnmatchcase(e.id, settings.frames.lstrip("/"))]
            if not entries:
                return None
        stamp = entries[0].stamp if entries else first_stamp(raw)
        kinds = np.array([self._kind_of(entry) for entry in entries], np.int64)
        rows = np.array([entry.values for entry in entries] or np.zeros((0, 3)), float)
        is_kept = (kinds >= 0) & (np.abs(rows) < MAX_VALUE).all(axis=1)
        rows, is_on_base = self._placed(rows[is_kept], {entry.frame for entry in entries})
        ids = np.array([id_hash(entry.id or self._only_id) for entry in entries], np.int64)
        return Sighting(self._source, stamp, 0, rows, ids[is_kept], kinds[is_kept], is_on_base)

    def _kind_of(self, entry: Entry) -> int:
        if self._settings.kind:
            return KINDS.index(self._settings.kind)
        return self._agents.kind_of_class.get(entry.label.casefold(), -1)

    def _placed(self, rows: Floats, frames: set[str]) -> tuple[Floats, bool]:
        """The rows in the robot's frame or on its base, and whether it is the second."""
        if len(frames) > 1:
            raise BadMessageError("agents in several frames at once")
        if origin := self._settings.origin:
            return _moved(rows, origin, is_odometry=self._settings.type == ODOMETRY), origin.on_base
        frame = next(iter(frames), "")
        if frame in ("", self._world_frame, *self._base_frames):
            return rows, frame in self._base_frames
        raise BadMessageError(
            f"positions in the frame {frame[:80]!r}, but the robot's is {self._world_frame!r}; "
            "set frame, or give the topic an origin"
        )


def _moved(rows: Floats, origin: OriginConfig, *, is_odometry: bool) -> Floats:
    turn = rotations.from_angles(*origin.rpy)
    axes = np.array([rotations.rotated(turn, (x, y, z)) for x, y, z in np.eye(3).tolist()])
    rows[:, :3] = origin.position + rows[:, :3] @ axes
    for row in rows if is_odometry else ():
        row[3:6] = rotations.to_angles(rotations.product(turn, rotations.from_angles(*row[3:6])))
    return rows
