"""The training contract: how state becomes an observation, and an action a command."""

from typing import Any

import numpy as np

from gap_monitor.config import schema
from gap_monitor.config.values import per_joint
from gap_monitor.core.jit import Floats
from gap_monitor.errors import InputError, one_line
from gap_monitor.policy.network import load_network
from gap_monitor.streams.frame import Layout


class PolicyError(Exception):
    """The policy raised, or returned something that is no action."""


class Policy:
    """A network with its contract. It keeps no state, so the check and the shadow share one."""

    def __init__(self, settings: schema.Policy, layout: Layout, *, allow_code: bool) -> None:
        self.network = load_network(settings, allow_code=allow_code)
        self.joints = tuple(signal.rpartition("/")[0] for signal in layout.command)
        self.units = [layout.units[layout.index["state"][signal]] for signal in layout.command]
        self.tolerance = settings.tolerance
        zeros = [0.0] * len(layout.joints)
        rest = per_joint("policy.default_pose", settings.default_pose, layout.joints, zeros)
        pose = dict(zip(layout.joints, rest, strict=True))
        offsets = [
            pose[joint] if signal.endswith("/position") else 0.0
            for joint, signal in zip(self.joints, layout.command, strict=True)
        ]
        self.offset = np.array(
            per_joint("policy.action_offset", settings.action_offset, self.joints, offsets)
        )
        self.scale = np.array(
            per_joint(
                "policy.action_scale", settings.action_scale, self.joints, [1.0] * len(offsets)
            )
        )
        if not self.scale.all():
            raise InputError("policy.action_scale cannot be zero")

        # Each observation entry is (inputs[plus] - inputs[minus] - shift) * scale, where inputs
        # are the state, the goal, the last action and one zero, end to end.
        goals = len(layout.state) + np.arange(len(layout.goal))
        goal_columns = [layout.index["state"][signal] for signal in layout.goal]
        goal_pose = [pose[signal.rpartition("/")[0]] for signal in layout.goal]
        actions = len(layout.state) + len(layout.goal) + np.arange(len(self.joints))
        blocks: dict[str, tuple[Any, Any, Any]] = {
            "joint_position": (layout.of_joints("position"), -1, rest),
            "joint_velocity": (layout.of_joints("velocity"), -1, 0.0),
            "goal": (goals, -1, goal_pose),
            "goal_error": (goals, goal_columns, 0.0),
            "last_action": (actions, -1, 0.0),
        }
        terms = [np.broadcast_arrays(*blocks[t.term], t.scale) for t in settings.observation]
        self._plus, self._minus, self._shift, self._scale = map(
            np.concatenate, zip(*terms, strict=True)
        )
        self._no_goal = np.full(len(layout.goal), np.nan)
        self._inputs = (*layout.state, *(f"goal {name}" for name in layout.goal), *layout.command)

        if self.network.inputs not in (None, len(self._plus)):
            widths = ", ".join(
                f"{t.term} {len(block[0])}"
                for t, block in zip(settings.observation, terms, strict=True)
            )
            raise InputError(
                f"policy {self.network.name} takes {self.network.inputs} inputs, "
                f"but policy.observation gives {len(self._plus)}: {widths}"
            )
        if self.network.outputs not in (None, len(self.joints)):
            raise InputError(
                f"policy {self.network.name} gives {self.network.outputs} actions, "
                f"but {len(self.joints)} joints are commanded: {', '.join(self.joints)}"
            )

    def observation(self, state: Floats, goal: Floats | None, last_action: Floats) -> Floats:
        inputs = np.concatenate(
            [state, self._no_goal if goal is None else goal, last_action, [0.0]]
        )
        observed: Floats = (inputs[self._plus] - inputs[self._minus] - self._shift) * self._scale
        return observed

    def lacks(self, state: Floats, goal: Floats | None) -> str | None:
        """An input that the observation needs and these do not have."""
        absent = np.isnan(self.observation(state, goal, self.offset))
        return self._inputs[self._plus[absent.argmax()]] if absent.any() else None

    def act(self, state: Floats, goal: Floats | None, last_action: Floats) -> Floats:
        try:
            result = self.network.function(self.observation(state, goal, last_action))
            action = np.array(result, float).ravel()
        except (Exception, SystemExit) as error:  # The user's code may raise anything.
            raise PolicyError(f"raised {type(error).__name__}: {one_line(error)}") from None
        if len(action) != len(self.joints):
            raise PolicyError(f"returned {len(action)} values for {len(self.joints)} joints")
        if not np.abs(action).max() < 1e9:
            raise PolicyError("returned NaN or a huge value")
        return action

    def command_of(self, action: Floats) -> Floats:
        command: Floats = self.offset + self.scale * action
        return command

    def action_of(self, command: Floats) -> Floats:
        action: Floats = (command - self.offset) / self.scale
        return action
