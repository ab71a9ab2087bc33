"""What rviz shows, as plain data that needs no ROS. ``markers`` publishes it."""

import math
import textwrap
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gap_monitor.alerts.wording import title
from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.monitor.health import Health, health_of
from gap_monitor.monitor.monitor import Monitor
from gap_monitor.twin.agents import scene
from gap_monitor.twin.pose import ORIGIN, Pose
from gap_monitor.twin.shapes import BALL, BOX, CYLINDER, Drawing, RobotShapes
from gap_monitor.utils.jit import Floats

#: Kinds of item, beside the solids of ``twin.shapes``.
LINE = "line"
POINTS = "points"
TEXT = "text"

Colour = tuple[float, float, float, float]  # Red, green, blue and opacity, each 0 to 1.
GREY = (0.45, 0.45, 0.45, 1.0)
GREEN = (0.1, 0.8, 0.2, 1.0)
YELLOW = (1.0, 0.8, 0.0, 1.0)
RED = (1.0, 0.1, 0.1, 1.0)
HALO = (1.0, 0.1, 0.1, 0.4)
WHITE = (1.0, 1.0, 1.0, 1.0)
_BODY_COLOURS = {"robot": (0.85, 0.85, 0.85, 0.55), "twin": (0.2, 0.6, 1.0, 0.3)}
#: A joint is green, yellow and red at these scores, where 1 is the threshold of an alert.
COLOUR_SCORES = (0.4, 1, 2)

#: Sizes, as fractions of the robot's extent. The twin is drawn larger by ``TWIN_MARGIN``, so that
#: it stays visible where it coincides with the robot. ``TEXT_SIZE`` is a text marker's scale: the
#: width of a space, an unused entry, and the height of a letter.
TWIN_MARGIN = 0.01
PATH_WIDTH = 0.006
JOINT_DIAMETER = 0.09
TEXT_ELEVATION = 0.8
TEXT_SIZE = np.array([0.02, 0.0, 0.05])
HALO_DIAMETER = 0.2
#: Where the first alert's text is from the base, and each further one from the one before.
LABEL_OFFSET = np.array([0.0, 1.2, 0.4])
LABEL_STEP = np.array([0.0, 0.0, -0.4])
MAX_LABELS = 4
#: A text has at most this many characters in a line, and this many lines.
TEXT_WIDTH = 50
TEXT_LINES = 5

PATH_POINTS = 100
#: At most this many people and vehicles are drawn, each this many m high.
MAX_AGENTS, AGENT_HEIGHT = 100, 1.6
#: At most ``MAX_RETURNS`` missing and as many unexpected returns are drawn for each range sensor,
#: as points of ``RETURN_SIZE`` m.
MAX_RETURNS = 300
RETURN_SIZE = 0.06


class SceneItem(NamedTuple):
    """One solid, line, set of points or text to draw. It becomes one rviz marker."""

    group: str  # The marker namespace. An item's index in its group identifies it across updates.
    kind: str
    pose: Pose
    size: Floats  # (3,) in m
    colour: Colour
    text: str = ""
    points: tuple[Floats, ...] = ()


def range_items(returns: Mapping[str, tuple[Floats, Floats]]) -> list[SceneItem]:
    """Scene items for each range sensor's missing and unexpected returns, each (points, 3) in m."""
    items, size = [], np.full(3, RETURN_SIZE)
    for missing, unexpected in returns.values():
        for group, colour, points in (
            ("missing", YELLOW, missing),
            ("unexpected", RED, unexpected),
        ):
            if len(points):
                drawn = tuple(points[:: len(points) // MAX_RETURNS + 1])
                items.append(SceneItem(group, POINTS, ORIGIN, size, colour, points=drawn))
    return items


class RobotScene:
    """The robot, its shadow twin while that runs, a ball on each joint, and the faults."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor, self._shapes = monitor, RobotShapes(monitor.config, monitor.robot)
        self._paths = {group: deque[Floats](maxlen=PATH_POINTS) for group in _BODY_COLOURS}
        self._episode_count = -1
        self.frame = monitor.robot.frame

    def items(self, summary: str) -> list[SceneItem]:
        monitor, extent = self._monitor, self._shapes.extent
        if monitor.episodes.count != self._episode_count:
            self._episode_count = monitor.episodes.count
            for path in self._paths.values():
                path.clear()
        drawings = self._drawings()
        base = drawings["robot"].base if drawings else ORIGIN
        # If the base's position is not measured, everything is drawn relative to the base.
        view = ORIGIN if monitor.robot.is_located else base.inverse()
        health = health_of(monitor)

        items = []
        for group, drawing in drawings.items():
            items += self._body_items(group, drawing, view)
        if drawings:
            size = np.full(3, JOINT_DIAMETER * extent)
            for name, anchor in drawings["robot"].joints.items():
                pose = view.compose(Pose(anchor, np.eye(3)))
                items.append(SceneItem("gaps", BALL, pose, size, self._colour_of(name, health)))
            items += self._fault_items(base, view)
        items += self._agent_items()
        above = Pose(
            view.compose(base).position + np.array([0, 0, TEXT_ELEVATION * extent]), np.eye(3)
        )
        colour = {Health.HEALTHY: GREEN, Health.GAP: RED}.get(health, YELLOW)
        text = textwrap.fill(summary, width=TEXT_WIDTH, max_lines=TEXT_LINES)
        return [*items, SceneItem("status", TEXT, above, extent * TEXT_SIZE, colour, text)]

    def _agent_items(self) -> list[SceneItem]:
        """The people and vehicles, their doubles in the shadow twin, and the peers by name."""
        monitor, items = self._monitor, []
        if not (settings := monitor.config.agents):
            return []
        sizes = {
            scene.PERSON: np.array([2 * scene.PERSON_RADIUS] * 2 + [AGENT_HEIGHT]),
            scene.VEHICLE: np.array(
                [settings.vehicles.length, settings.vehicles.width, AGENT_HEIGHT]
            ),
        }
        for side, agents in ("robot", monitor.surroundings.agents), ("twin", monitor.doubles):
            for agent in agents[:MAX_AGENTS]:
                yaw, kind = (
                    math.atan2(agent[scene.COURSE_Y], agent[scene.COURSE_X]),
                    int(agent[scene.KIND]),
                )
                cos, sin = math.cos(yaw), math.sin(yaw)
                axes = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
                pose = Pose(np.array([*agent[:2], AGENT_HEIGHT / 2]), axes)
                shape = CYLINDER if kind == scene.PERSON else BOX
                items.append(
                    SceneItem(
                        f"{side}_agents_{shape}", shape, pose, sizes[kind], _BODY_COLOURS[side]
                    )
                )
        at_fault = {
            part for alert in monitor.alerts.open if alert.needs_attention for part in alert.parts
        }
        extent = self._shapes.extent
        for name, position in monitor.surroundings.peers.items():
            colour, pose = (
                RED if name in at_fault else _BODY_COLOURS["robot"],
                Pose(position, np.eye(3)),
            )
            above = Pose(position + np.array([0, 0, extent]), np.eye(3))
            items.append(SceneItem("peers", BALL, pose, np.full(3, extent), colour))
            items.append(SceneItem("peer_names", TEXT, above, 5 * extent * TEXT_SIZE, colour, name))
        return items

    def _drawings(self) -> dict[str, Drawing]:
        twin, episodes = self._monitor.predictor.twin, self._monitor.episodes
        if not self._monitor.config.command:
            robot = self._monitor.robot
            state = robot.state_from_readings(self._monitor.buffers.readings, robot.home)
            return {"robot": self._shapes.draw(state)}
        if not twin.has_state:
            return {}
        drawings = {"robot": self._shapes.draw(twin.estimate)}
        if episodes.is_open and not episodes.pairing.shadow_error:
            drawings["twin"] = self._shapes.draw(episodes.pairing.shadow.physics_state)
        return drawings

    def _body_items(self, group: str, drawing: Drawing, view: Pose) -> list[SceneItem]:
        """The solids of the robot or the twin, and the path of its tip in this episode."""
        extent, colour, path = self._shapes.extent, _BODY_COLOURS[group], self._paths[group]
        margin = TWIN_MARGIN * extent if group == "twin" else 0.0
        items = [
            SceneItem(group, shape.kind, view.compose(shape.pose), shape.size + margin, colour)
            for shape in drawing.shapes
        ]
        path.append(drawing.tip)
        if len(path) > 1:
            width, opaque = np.full(3, PATH_WIDTH * extent), (*colour[:3], 1.0)
            items.append(SceneItem(f"{group}_path", LINE, view, width, opaque, points=tuple(path)))
        return items

    def _fault_items(self, base: Pose, view: Pose) -> list[SceneItem]:
        """A halo on each part at fault, and a line from it to its alert's text beside the robot.

        An alert that is on no part of the model, as one on a topic, is marked on the base.
        """
        extent, state = self._shapes.extent, self._monitor.predictor.twin.estimate
        alerts = [alert for alert in self._monitor.alerts.open if alert.needs_attention]
        alerts.sort(key=lambda alert: alert.urgency, reverse=True)
        items = []
        for rank, alert in enumerate(alerts[:MAX_LABELS]):
            places = [self._shapes.place_of(part, state) for part in alert.parts]
            found = [view.transform(place) for place in places if place is not None]
            found = found or [view.transform(base.position)]
            label = view.transform(base.position) + extent * (LABEL_OFFSET + rank * LABEL_STEP)
            halo, width = np.full(3, HALO_DIAMETER * extent), np.full(3, PATH_WIDTH * extent)
            for place in found:
                items.append(SceneItem("fault", BALL, Pose(place, np.eye(3)), halo, HALO))
                items.append(
                    SceneItem("fault_line", LINE, ORIGIN, width, RED, points=(place, label))
                )
            text = textwrap.fill(alert.message, width=TEXT_WIDTH, max_lines=TEXT_LINES)
            heading, size = f"{title(alert).upper()}: {alert.where}", extent * TEXT_SIZE
            items.append(
                SceneItem(
                    "fault_text", TEXT, Pose(label, np.eye(3)), size, WHITE, f"{heading}\n{text}"
                )
            )
        return items

    def _colour_of(self, part: str, health: Health) -> Colour:
        """The colour of a joint's ball: red if an alert on the joint needs attention.

        Otherwise the joint's worst channel score sets the colour, by ``COLOUR_SCORES``. The ball is
        grey if there is no score, or the health is neither ``HEALTHY`` nor ``GAP``. While it is
        ``LIMITED``, a low score proves nothing, so only one above the threshold is shown.
        """
        monitor = self._monitor
        if any(part in alert.parts and alert.needs_attention for alert in monitor.alerts.open):
            return RED
        scores = monitor.check(DynamicsCheck).channel_scores.tolist()
        named = zip(monitor.layout.state, scores, strict=True)
        worst = max((s for name, s in named if name.startswith(f"{part}/")), default=math.nan)
        is_shown = health in (Health.HEALTHY, Health.GAP) or (
            health is Health.LIMITED and worst > 1
        )
        if math.isnan(worst) or not is_shown:
            return GREY
        red, green, blue, opacity = (
            float(np.interp(worst, COLOUR_SCORES, component))
            for component in zip(GREEN, YELLOW, RED, strict=True)
        )
        return red, green, blue, opacity
