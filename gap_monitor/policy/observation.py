"""The policy's observation, from the robot's state, its goal and the last action."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gap_monitor.config.schema import Term
from gap_monitor.core import rotations
from gap_monitor.core.jit import Floats
from gap_monitor.errors import InputError
from gap_monitor.streams.frame import Layout

#: From these come gravity, the two velocities and the way to the goal, in the base's frame.
_DERIVED = ("base/orientation", "base/linear_velocity", "base/angular_velocity", "base/position")


class Observer:
    """Each entry is (inputs[plus] - inputs[minus] - shift) * scale.

    The inputs are the state, the goal, the last action, the derived vectors and a zero, end to end.
    """

    def __init__(self, terms: Sequence[Term], layout: Layout, pose: Mapping[str, float]) -> None:
        sizes = [len(layout.state), len(layout.goal), len(layout.actions), 3 * len(_DERIVED)]
        _, goals, actions, derived = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        gravity, linear, angular, way = derived.reshape(-1, 3)
        errors = [
            (way["xyz".index(name[-1])], -1)
            if name.startswith("base/position_")
            else (column, layout.index["state"].get(name, -1))
            for name, column in zip(layout.goal, goals, strict=True)
        ]
        blocks: dict[str, tuple[Any, Any, Any]] = {
            "joint_position": (layout.of_joints("position"), -1, list(pose.values())),
            "joint_velocity": (layout.of_joints("velocity"), -1, 0.0),
            "goal": (goals, -1, [pose.get(name, 0.0) for name in layout.goal]),
            "goal_error": (*np.array(errors, np.int64).reshape(-1, 2).T, 0.0),
            "last_action": (actions, -1, 0.0),
            "base_linear_velocity": (linear, -1, 0.0),
            "base_angular_velocity": (angular, -1, 0.0),
            "projected_gravity": (gravity, -1, 0.0),
        }
        spread = [np.broadcast_arrays(*blocks[term.term], term.scale) for term in terms]
        self.widths = [(term.term, len(own[0])) for term, own in zip(terms, spread, strict=True)]
        self._plus, self._minus, self._shift, self._scale = map(
            np.concatenate, zip(*spread, strict=True)
        )
        self._base = np.array([layout.vector("state", name) for name in _DERIVED])
        self._derives = bool((self._plus >= derived[0]).any())
        if self._derives and self._base.max() < 0:
            raise InputError("policy.observation uses the base, but that is fixed")
        self._place = layout.vector("goal", "base/position")
        self._in_world = [name in layout.world for name in _DERIVED[1:3]]
        self._no_goal = np.full(len(layout.goal), np.nan)
        self._no_action = np.zeros(len(layout.actions))
        self._names = (
            *layout.state,
            *(f"goal {name}" for name in layout.goal),
            *layout.actions,
            *(name for name in _DERIVED for _ in range(3)),
        )

    def observe(self, state: Floats, goal: Floats | None, last_action: Floats) -> Floats:
        goal = self._no_goal if goal is None else goal
        derived = self._derived(state, goal) if self._derives else np.zeros(3 * len(_DERIVED))
        inputs = np.concatenate([state, goal, last_action, derived, [0.0]])
        observed: Floats = (inputs[self._plus] - inputs[self._minus] - self._shift) * self._scale
        return observed

    def lacks(self, state: Floats, goal: Floats | None) -> str | None:
        absent = np.isnan(self.observe(state, goal, self._no_action))
        if not absent.any():
            return None
        name = self._names[self._plus[absent.argmax()]]
        return f"goal {name}" if name == "base/position" and goal is None else name

    def _derived(self, state: Floats, goal: Floats) -> Floats:
        angles, linear, angular, place = np.append(state, 0.0)[self._base].tolist()
        to_body = rotations.inverse(rotations.from_angles(*angles))
        way = np.where(self._place < 0, 0.0, np.append(goal, 0.0)[self._place] - place).tolist()
        vectors = ((0.0, 0.0, -1.0), linear, angular, way)
        turned = [
            rotations.rotated(to_body, (x, y, z)) if in_world else (x, y, z)
            for (x, y, z), in_world in zip(vectors, (True, *self._in_world, True), strict=True)
        ]
        return np.array(turned).ravel()
