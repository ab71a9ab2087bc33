"""From the sightings in the frames to a ``Scene``, about ten times a second."""

import math
from dataclasses import dataclass

import numpy as np

from gap_monitor.config.agents import AgentsConfig, FootprintConfig
from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.sightings import Sighting
from gap_monitor.signals.time import MILLISECOND, SECOND
from gap_monitor.twin.agents.scene import NUMBER, OUTLINE_SIZE, YAW, Scene
from gap_monitor.twin.agents.tracker_kernels import TRACK_SIZE, agents_at, take_sighting
from gap_monitor.twin.robot import Robot
from gap_monitor.twin.shapes import RobotShapes
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats, Ints
from gap_monitor.utils.state import ComponentState

#: The least ns between two scenes. It is under 100 ms, so that jitter skips no tick at 10 Hz.
SCENE_PERIOD = 85 * MILLISECOND
#: After a longer time without a scene, in ns, nothing is compared with the earlier ones.
MAX_SCENE_GAP = 5 * SECOND // 2
#: The time constant in s with which the robot's velocity follows the change of its position.
VELOCITY_TIME = 0.15
#: s for which its poses are kept, for sightings from the base that arrive late.
POSE_MEMORY = 1.0


def footprint_of(config: Config, robot: Robot) -> FootprintConfig:
    assert config.agents is not None
    if config.agents.footprint:
        return config.agents.footprint
    shapes = RobotShapes(config, robot)
    if shapes.chassis_size is None:
        return FootprintConfig(length=shapes.extent, width=shapes.extent)
    return FootprintConfig(length=shapes.chassis_size[0], width=shapes.chassis_size[1])


class RobotOutline:
    """The outline of the robot or of its twin, from its readings. A fixed base is at the origin."""

    def __init__(self, config: Config, robot: Robot) -> None:
        self._footprint = footprint = footprint_of(config, robot)
        pose = ["base/position_x", "base/position_y", "base/orientation_z"]
        self._columns = robot.layout.columns("state", pose)
        self.outline = np.zeros(OUTLINE_SIZE)
        self.outline[YAW + 1 :] = footprint.length / 2, footprint.width / 2

    def pose_in(self, readings: Floats) -> list[float]:
        """The base's x and y in m, and its yaw in rad; NaN until they are measured."""
        return readings[self._columns].tolist() or [0.0, 0.0, 0.0]

    def move(self, readings: Floats, seconds: float) -> None:
        """``seconds`` have passed since the last call, or 0 after a break."""
        outline, (x, y, yaw) = self.outline, self.pose_in(readings)
        x, y = x + self._footprint.ahead * math.cos(yaw), y + self._footprint.ahead * math.sin(yaw)
        old_x, old_y, vx, vy = outline[:YAW].tolist() if seconds else (x, y, 0.0, 0.0)
        if seconds:
            share = -math.expm1(-seconds / VELOCITY_TIME) if vx or vy else 1.0
            vx += share * ((x - old_x) / seconds - vx)
            vy += share * ((y - old_y) / seconds - vy)
        outline[: YAW + 1] = x, y, vx, vy, yaw


@dataclass
class AgentTrackerState(ComponentState):
    tracks: Floats  # (max_count, TRACK_SIZE)
    counter: Ints  # (1,)
    robot: Floats  # Its outline in the last scene.
    poses: History  # The x, y and yaw of its base on the last ticks.
    scene_time: int | None = None  # ns; None after a break.
    crowded_at: int | None = None  # When there were last more agents than rows, in ns.


class AgentTracker:
    """Follows the people and vehicles on all topics."""

    def __init__(self, config: Config, robot: Robot) -> None:
        assert config.agents is not None
        self._settings: AgentsConfig = config.agents
        self._robot = RobotOutline(config, robot)
        self._tracks = np.zeros((self._settings.max_count, TRACK_SIZE))
        self.state = AgentTrackerState(
            tracks=self._tracks,
            counter=np.zeros(1, np.int64),
            robot=self._robot.outline,
            poses=History(math.ceil(config.rate * POSE_MEMORY) + 1, 3),
        )

    @property
    def present(self) -> Floats:
        """(agents, AGENT_SIZE): those that there were at the time of the newest scene."""
        agents = agents_at(self._tracks, (self.state.scene_time or 0) / SECOND)
        return np.asarray(agents[agents[:, NUMBER] > 0])

    def reset(self) -> None:
        self._tracks[:], self.state.scene_time = 0.0, None
        self.state.poses.clear()

    def step(self, frame: Frame, readings: Floats) -> Scene | None:
        """The scene, if one is due. ``readings`` are the robot's newest."""
        state, last = self.state, self.state.scene_time
        if math.isnan(sum(pose := self._robot.pose_in(readings))):
            return None
        state.poses.append(frame.time, np.array(pose))
        for sighting in frame.agents:
            if sighting.source < len(self._settings.topics) and len(sighting.rows):
                self._take(sighting)
        if last is not None and frame.time - last < SCENE_PERIOD:
            return None
        is_break = last is None or frame.time - last > MAX_SCENE_GAP
        seconds = 0.0 if is_break else (frame.time - (last or 0)) / SECOND
        self._robot.move(readings, seconds)
        state.scene_time = frame.time
        return Scene(seconds, agents_at(self._tracks, frame.time / SECOND), state.robot.copy())

    def _take(self, sighting: Sighting) -> None:
        state, places = self.state, sighting.rows[:, :2]
        if sighting.is_on_base:
            places = self._in_world(places, sighting.time)
        times = sighting.time / SECOND, sighting.arrived / SECOND
        ids, kinds, noise = sighting.ids, sighting.kinds, self._settings.noise
        if take_sighting(self._tracks, state.counter, places, ids, kinds, *times, noise):
            state.crowded_at = sighting.arrived

    def _in_world(self, places: Floats, time: int) -> Floats:
        """(n, 2) places that were measured from the base at ``time``."""
        poses = self.state.poses
        before = max(poses.index_at(time), 0)
        times, (xs, ys, yaws) = poses.times[before : before + 2], poses.rows[before : before + 2].T
        x, y, yaw = (np.interp(time, times, values) for values in (xs, ys, np.unwrap(yaws)))
        cos, sin = math.cos(yaw), math.sin(yaw)
        return np.asarray(places @ [[cos, sin], [-sin, cos]] + [x, y])
