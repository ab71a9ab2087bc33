"""Where the robot and its parts were at any recent moment."""

from typing import NamedTuple

import numpy as np

from gap_monitor.config.perception import PerceptionConfig
from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Series
from gap_monitor.signals.time import SECOND
from gap_monitor.twin.pose import ORIGIN, Pose
from gap_monitor.twin.robot import Robot
from gap_monitor.twin.shapes import RobotShapes
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Flags, Floats, Ints

#: The config's name for the robot's base.
BASE = "base"
#: What TF may call a vehicle's base. Odometry is of the footprint, where there is one.
VEHICLE_BASE_FRAMES = ("base_footprint", "base_link", BASE)
#: What TF may call the base of any other robot, which may be fixed to the world.
OTHER_BASE_FRAMES = ("base_link", "base_footprint", BASE, "world")
#: The margin around each of the robot's parts, in m, within which a return counts as hitting the
#: part. It allows for errors of the model and the pose.
PART_MARGIN = 0.06
#: State rows less than this many ns apart are merged, so that a fast topic does not shorten the
#: time that the history covers.
MIN_ROW_SPACING = SECOND // 200
#: The number of state rows kept. At ``MIN_ROW_SPACING`` they cover 4 s or more.
HISTORY_ROWS = 800
#: How far past the newest state, in ns, a pose is extrapolated at its last velocity.
MAX_EXTRAPOLATION = SECOND // 4
#: m or rad by which a coordinate of the robot must change to count as motion and not as noise.
MIN_MOTION = 0.05


class OrientedBoxes(NamedTuple):
    centres: Floats  # (boxes, 3)
    axes: Floats  # (boxes, 3, 3): rotation matrices.
    half_sizes: Floats  # (boxes, 3)


class Posture(NamedTuple):
    """The coordinates that show whether a robot has moved: its base's, or else its joints'."""

    values: Floats  # m or rad; NaN until measured.
    wraps: Flags  # Which of them are angles that wrap around.

    def since(self, other: "Posture") -> Floats:
        changes = self.values - other.values
        return np.where(self.wraps, (changes + np.pi) % (2 * np.pi) - np.pi, changes)

    def differs_from(self, other: "Posture", tolerance: float = MIN_MOTION) -> bool:
        return bool((np.abs(self.since(other)) > tolerance).any())


def check_body_names(settings: PerceptionConfig, robot: Robot) -> None:
    """Raises ``InputError`` if a mask or a mount names a body that the model lacks."""
    valid = [BASE, *_body_names(robot)]
    named = {mask.body for mask in settings.mask}
    named |= {sensor.mount.body for sensor in settings.range if sensor.mount}
    if unknown_names := named.difference(valid):
        raise InputError(f"perception: {unknown('body', min(unknown_names), valid)}")


def _body_names(robot: Robot) -> list[str]:
    return [robot.model.body(index).name for index in range(1, robot.model.nbody)]


class RobotPoses:
    """A short history of the robot's state, and forward kinematics at a chosen time in it.

    Poses are in the world: the frame in which the base is measured. They are those of the time last
    given to ``seek``. Times are in ns on the robot's clock.
    """

    def __init__(self, config: Config, robot: Robot) -> None:
        self._robot = robot
        self._shapes = RobotShapes(config, robot)
        self._masks = config.perception.mask
        base_names = VEHICLE_BASE_FRAMES if robot.drive else (BASE,)
        self._links = set(_body_names(robot)).difference(base_names)
        #: The TF frames from which a sensor may hang, outermost links first.
        self.mount_frames = _mount_frames(robot)

        signals = robot.layout.state
        self._columns = [
            column
            for column, name in enumerate(signals)
            if "/position" in name or "/orientation" in name
        ]
        names = [signals[column] for column in self._columns]
        self._wraps = ["/orientation" in name or name in robot.layout.continuous for name in names]
        is_of_base = np.array([name.startswith("base/") for name in names], bool)
        self._in_posture = is_of_base if is_of_base.any() else ~is_of_base
        self._newest = np.full(len(names), np.nan)
        self._history = History(HISTORY_ROWS, len(names))
        self._model_pose = ORIGIN  # Of the MuJoCo model's world body.
        self._base_pose = ORIGIN

    def record(self, state: Series, robot_offset: int) -> None:
        """Add state rows to the history. ``robot_offset`` converts their times to robot time."""
        history = self._history
        for time, row in zip(state.times + robot_offset, state.rows[:, self._columns], strict=True):
            self._newest = np.where(np.isnan(row), self._newest, row)
            if len(history) and time <= history.times[-1]:
                history.clear()
            if len(history) and time - history.times[-1] < MIN_ROW_SPACING:
                history.rows[-1] = np.where(np.isnan(row), history.rows[-1], row)
            else:
                history.append(time, row)

    def clear(self) -> None:
        self._history.clear()

    @property
    def oldest_time(self) -> int:
        """The time of the oldest state row; 0 if there is none."""
        return int(self._history.times[0]) if len(self._history) else 0

    @property
    def newest_time(self) -> int:
        """The time of the newest state row; 0 if there is none."""
        return int(self._history.times[-1]) if len(self._history) else 0

    @property
    def posture(self) -> Posture:
        """The robot's posture by its newest readings."""
        wraps = np.array(self._wraps, bool)
        return Posture(self._newest[self._in_posture], wraps[self._in_posture])

    def postures_at(self, times: Ints) -> Posture:
        """The robot's posture at several times, with a row of ``values`` for each."""
        history, wraps = self._history, self.posture.wraps
        values = np.full((len(times), len(wraps)), np.nan)
        for column, readings in enumerate(history.rows.T[self._in_posture]):
            if (is_read := ~np.isnan(readings)).any():
                known = np.unwrap(readings[is_read]) if wraps[column] else readings[is_read]
                start = history.times[0]
                values[:, column] = np.interp(times - start, history.times[is_read] - start, known)
        return Posture(values, wraps)

    def state_at(self, time: int) -> Floats:
        """The twin's state with the positions that the robot and its objects had at a time."""
        robot, history = self._robot, self._history
        readings = np.full(len(robot.layout.state), np.nan)
        for column, wraps, values in zip(self._columns, self._wraps, history.rows.T, strict=True):
            readings[column] = _interpolate(history.times, values, time, wraps=wraps)
        return robot.state_from_readings(readings, robot.home)

    def when_taken(self, stamp: int, arrived: int) -> int:
        """A message's stamp; its arrival, if that stamp cannot be right."""
        return stamp if self.oldest_time <= stamp <= arrived else arrived

    def seek(self, time: int) -> None:
        """Put the robot where it was at a time."""
        self._model_pose, self._base_pose = self._shapes.set_state(self.state_at(time))

    def pose_of(self, frame: str) -> Pose:
        """The world pose of the model's link named ``frame``. Any other name means the base."""
        if frame not in self._links:
            return self._base_pose
        body = self._shapes.data.body(frame)
        return self._model_pose.compose(Pose(body.xpos, body.xmat.reshape(3, 3)))

    def in_marker_frame(self, pose: Pose) -> Pose:
        """Convert a world pose to the markers' frame: the world, or the base if not located."""
        return pose if self._robot.is_located else self._base_pose.inverse().compose(pose)

    def self_filter_boxes(self, sensor_pose: Pose) -> OrientedBoxes:
        """Boxes around the model's moving parts, and the config's masks, in a sensor's frame."""
        data, geoms = self._shapes.data, self._shapes.geoms
        to_sensor = sensor_pose.inverse()
        model_pose = to_sensor.compose(self._model_pose)
        bounds = self._robot.model.geom_aabb[geoms].reshape(-1, 2, 3)  # Centre and half size.
        axes = model_pose.axes @ data.geom_xmat[geoms].reshape(-1, 3, 3)
        centres = (
            model_pose.transform(data.geom_xpos[geoms]) + (axes @ bounds[:, 0, :, None])[..., 0]
        )
        groups = [OrientedBoxes(centres, axes, bounds[:, 1] + PART_MARGIN)]
        for mask in self._masks:
            pose = to_sensor.compose(self.pose_of(mask.body))
            low, high = np.array([mask.low]), np.array([mask.high])
            centre = pose.transform((low + high) / 2)
            groups.append(OrientedBoxes(centre, pose.axes[None], np.abs(high - low) / 2))
        return OrientedBoxes(
            centres=np.concatenate([group.centres for group in groups]),
            axes=np.concatenate([group.axes for group in groups]),
            half_sizes=np.concatenate([group.half_sizes for group in groups]),
        )


def _mount_frames(robot: Robot) -> list[str]:
    outermost_first = _body_names(robot)[::-1]
    if robot.drive:
        links = [name for name in outermost_first if name not in VEHICLE_BASE_FRAMES]
        return [*links, *VEHICLE_BASE_FRAMES]
    links = [name for name in outermost_first if name]
    return [*links, *OTHER_BASE_FRAMES]


def _interpolate(times: Ints, values: Floats, time: int, *, wraps: bool) -> float:
    """A signal's value at ``time``, linear between its non-NaN samples; NaN if it has none."""
    present = np.flatnonzero(~np.isnan(values))
    if len(present) < 2:
        return float(values[present[0]]) if len(present) else np.nan
    position = min(max(int(times[present].searchsorted(time)), 1), len(present) - 1)
    before, after = present[position - 1], present[position]
    change = values[after] - values[before]
    if wraps:
        change = (change + np.pi) % (2 * np.pi) - np.pi
    elapsed = min(max(time, times[before]), times[after] + MAX_EXTRAPOLATION) - times[before]
    return float(values[before] + change * elapsed / (times[after] - times[before]))
