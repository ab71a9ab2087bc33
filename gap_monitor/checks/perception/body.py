"""Where the robot and its parts were at any recent moment."""

from typing import NamedTuple

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Series
from gap_monitor.signals.time import SECOND
from gap_monitor.twin.robot import Robot
from gap_monitor.twin.shapes import Pose, Shapes
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats

BASE = "base"
#: What TF may call the base. Odometry is of the footprint, where there is one.
BASE_FRAMES = ("base_footprint", "base_link", BASE)
#: m around each of the robot's parts that counts as the part.
MARGIN = 0.06
#: Rows are kept this far apart at least, and this many of them.
SPACING, KEPT = SECOND // 200, 800
#: A pose is carried on at its last speed for at most this long.
AHEAD = SECOND // 4
#: m or rad.
MOVED = 0.05


class Boxes(NamedTuple):
    middles: Floats
    axes: Floats
    halves: Floats


class Body:
    """Poses are in the frame that the base is measured in. Times are on the robot's clock."""

    def __init__(self, config: Config, robot: Robot) -> None:
        self._robot, self._shapes = robot, Shapes(config, robot)
        self._masks, model = config.perception.mask, robot.model
        names = [model.body(b).name for b in range(1, model.nbody)]
        mounts = [own.mount.body for own in config.perception.range if own.mount]
        for name in sorted({own.body for own in self._masks}.union(mounts) - {BASE, *names}):
            raise InputError(f"perception: {unknown('body', name, [BASE, *names])}")
        #: The TF frames that a mount may hang from, outermost links first.
        self.frames = [name for name in names[::-1] if name not in BASE_FRAMES] + [*BASE_FRAMES]
        if not robot.drive:
            self.frames = [*filter(None, names[::-1]), *BASE_FRAMES[1::-1], BASE, "world"]
        self._named = set(names) - {BASE, *(BASE_FRAMES if robot.drive else ())}
        state = robot.layout.state
        self._columns = [i for i, n in enumerate(state) if "/position" in n or "/orientation" in n]
        self._angles = [
            "/orientation" in state[i] or state[i] in robot.layout.continuous for i in self._columns
        ]
        self._of_base = np.array([state[i].startswith("base/") for i in self._columns], bool)
        self._past = History(KEPT, len(self._columns))
        self._world = self.base = Pose(np.zeros(3), np.eye(3))

    def note(self, state: Series, ahead: int) -> None:
        """``ahead`` is the robot's clock minus the rows' times."""
        past = self._past
        for time, row in zip(state.times + ahead, state.rows[:, self._columns], strict=True):
            if len(past) and time <= past.times[-1]:
                past.clear()
            if len(past) and time - past.times[-1] < SPACING:
                past.rows[-1] = np.where(np.isnan(row), past.rows[-1], row)
            else:
                past.append(time, row)

    def forget(self) -> None:
        self._past.clear()

    @property
    def span(self) -> tuple[int, int]:
        times = self._past.times
        return (int(times[0]), int(times[-1])) if len(times) else (0, 0)

    def go_to(self, time: int) -> None:
        """Each signal is interpolated between its own readings."""
        robot, times = self._robot, self._past.times
        row = np.full(len(robot.layout.state), np.nan)
        for column, is_angle, values in zip(
            self._columns, self._angles, self._past.rows.T, strict=True
        ):
            known = np.flatnonzero(~np.isnan(values))
            if len(known) > 1:
                at = min(max(int(times[known].searchsorted(time)), 1), len(known) - 1)
                (start, end), (before, after) = (
                    own[known[at - 1 : at + 1]] for own in (times, values)
                )
                change = (
                    (after - before + np.pi) % (2 * np.pi) - np.pi if is_angle else after - before
                )
                row[column] = before + change * (min(max(time, start), end + AHEAD) - start) / (
                    end - start
                )
            elif len(known):
                row[column] = values[known[0]]
        self._world, self.base = self._shapes.place(robot.state_reading(row, robot.home))

    def pose(self, name: str) -> Pose:
        if name not in self._named:
            return self.base
        own = self._shapes.data.body(name)
        return self._world.of(Pose(own.xpos, own.xmat.reshape(3, 3)))

    def shown(self, pose: Pose) -> Pose:
        """In the frame of markers, which is the base's if its position is not measured."""
        return pose if self._robot.is_located else self.base.inverse().of(pose)

    def has_moved(self, seconds: float) -> bool:
        """Whether the base has, lately."""
        past = self._past
        rows = past.rows[past.times >= self.span[1] - seconds * SECOND][:, self._of_base]
        spans = np.fmax.reduce(rows, initial=np.nan) - np.fmin.reduce(rows, initial=np.nan)
        return bool((spans > MOVED).any())

    def boxes(self, seen_from: Pose) -> Boxes:
        """Around the model's moving parts, and the config's masks."""
        data, geoms, view = self._shapes.data, self._shapes.geoms, seen_from.inverse()
        world, bounds = view.of(self._world), self._robot.model.geom_aabb[geoms].reshape(-1, 2, 3)
        axes = world.axes @ data.geom_xmat[geoms].reshape(-1, 3, 3)
        middles = world.placed(data.geom_xpos[geoms]) + (axes @ bounds[:, 0, :, None])[..., 0]
        parts = [(middles, axes, bounds[:, 1] + MARGIN)]
        for mask in self._masks:
            pose, ends = view.of(self.pose(mask.body)), np.array([mask.low, mask.high])
            half = np.abs(ends[1:] - ends[:1]) / 2
            parts.append((pose.placed(ends.mean(axis=0)[None]), pose.axes[None], half))
        return Boxes(*map(np.concatenate, zip(*parts, strict=True)))
