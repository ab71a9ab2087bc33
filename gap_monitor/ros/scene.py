"""What rviz shows, as plain data. ``ros.markers`` publishes it."""

import math
import textwrap
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.monitor.health import health_of
from gap_monitor.monitor.monitor import Monitor
from gap_monitor.twin.shapes import BALL, ORIGIN, Pose, Shapes
from gap_monitor.utils.jit import Floats

LINE, POINTS, TEXT = "line", "points", "text"
Colour = tuple[float, float, float, float]
ROBOT, GHOST = (0.85, 0.85, 0.85, 0.55), (0.2, 0.6, 1.0, 0.3)
GREY, GREEN = (0.45, 0.45, 0.45, 1.0), (0.1, 0.8, 0.2, 1.0)
YELLOW, RED = (1.0, 0.8, 0.0, 1.0), (1.0, 0.1, 0.1, 1.0)
#: The width of a space, nothing, and the height of a letter, as shares of the robot.
LETTERS = np.array([0.02, 0.0, 0.05])
PATH_POINTS, RETURNS = 100, 300


class Item(NamedTuple):
    group: str  # Its place among the items of its group identifies it.
    kind: str
    pose: Pose
    size: Floats
    colour: Colour
    text: str = ""
    points: tuple[Floats, ...] = ()


def marked(marks: Mapping[str, tuple[Floats, Floats]]) -> list[Item]:
    """By range sensor, the returns that are missing and those that are unexpected."""
    return [
        Item(
            group,
            POINTS,
            ORIGIN,
            np.full(3, 0.06),
            colour,
            points=tuple(own[:: len(own) // RETURNS + 1]),
        )
        for pair in marks.values()
        for group, colour, own in zip(("missing", "unexpected"), (YELLOW, RED), pair, strict=True)
        if len(own)
    ]


class Scene:
    """The ghost is the shadow twin, and is there while that runs."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor, self._shapes = monitor, Shapes(monitor.config, monitor.robot)
        self._paths: tuple[deque[Floats], ...] = (
            deque(maxlen=PATH_POINTS),
            deque(maxlen=PATH_POINTS),
        )
        self._episode = -1
        self._in_world, self.frame = monitor.robot.is_located, monitor.robot.frame

    def items(self, summary: str) -> list[Item]:
        monitor, extent = self._monitor, self._shapes.extent
        pairing = monitor.episodes.pairing
        states = (
            {"robot": monitor.predictor.twin.estimate} if monitor.predictor.twin.has_state else {}
        )
        if states and monitor.episodes.is_open and not pairing.shadow_error:
            states["twin"] = pairing.shadow.physics_state
        if monitor.episodes.count != self._episode:
            self._episode = monitor.episodes.count
            for path in self._paths:
                path.clear()
        drawings = {group: self._shapes.draw(state) for group, state in states.items()}
        base = drawings["robot"].base if drawings else ORIGIN
        view = ORIGIN if self._in_world else base.inverse()
        items = []
        for (group, own), colour, path in zip(
            drawings.items(), (ROBOT, GHOST), self._paths, strict=False
        ):
            # A ghost a little larger than the robot stays visible where they agree.
            margin = 0.01 * extent * (group == "twin")
            items += [
                Item(group, s.kind, view.of(s.pose), s.size + margin, colour) for s in own.shapes
            ]
            path.append(own.tip)
            if len(path) > 1:
                width, solid = np.full(3, 0.006 * extent), (*colour[:3], 1.0)
                items.append(Item(f"{group}_path", LINE, view, width, solid, points=tuple(path)))
        for name, anchor in drawings["robot"].joints.items() if drawings else ():
            pose = view.of(Pose(anchor, np.eye(3)))
            items.append(Item("gaps", BALL, pose, np.full(3, 0.09 * extent), self._colour(name)))
        above = view.of(base).position + np.array([0, 0, 0.8 * extent])
        colour = {"healthy": GREEN, "gap": RED}.get(health_of(monitor), YELLOW)
        text = textwrap.fill(summary, 50, max_lines=5)
        return [
            *items,
            Item("status", TEXT, Pose(above, np.eye(3)), extent * LETTERS, colour, text),
        ]

    def _colour(self, part: str) -> Colour:
        """Red under an alert, and else from green to yellow as its score nears the threshold."""
        monitor = self._monitor
        if any(own.where == part and own.needs_attention for own in monitor.alerts.open):
            return RED
        names = zip(
            monitor.layout.state, monitor.check(DynamicsCheck).channel_scores.tolist(), strict=True
        )
        score = max((own for name, own in names if name.startswith(f"{part}/")), default=math.nan)
        if math.isnan(score) or health_of(monitor) not in ("healthy", "gap"):
            return GREY
        red, green, blue, alpha = (
            np.interp(score, (0.4, 1, 2), own) for own in zip(GREEN, YELLOW, RED, strict=True)
        )
        return float(red), float(green), float(blue), float(alpha)
