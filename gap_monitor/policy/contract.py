"""The training contract: how state becomes an observation, and an action a command."""

import numpy as np

from gap_monitor.config import schema
from gap_monitor.config.values import per_joint
from gap_monitor.core.jit import Floats
from gap_monitor.errors import InputError, one_line
from gap_monitor.policy.network import load_network
from gap_monitor.policy.observation import Observer
from gap_monitor.streams.frame import Layout


class PolicyError(Exception):
    """The policy raised, or returned something that is no action."""


class Policy:
    """A network with its contract. It keeps no state, so the check and the shadow share one."""

    def __init__(self, settings: schema.Policy, layout: Layout, *, allow_code: bool) -> None:
        self.network = load_network(settings, allow_code=allow_code)
        self._actions = layout.columns("command", layout.actions)
        self._rest = np.array([layout.defaults.get(name, np.nan) for name in layout.command])
        parts = [signal.rpartition("/")[0] for signal in layout.actions]
        #: What each action drives: a joint, a rotor, or a signal of the base.
        self.joints = tuple(
            part if parts.count(part) == 1 else signal
            for part, signal in zip(parts, layout.actions, strict=True)
        )
        units = dict(zip(layout.state, layout.units, strict=True))
        self.units = [units.get(signal, "") for signal in layout.actions]
        self.tolerance = settings.tolerance
        zeros = [0.0] * len(layout.joints)
        rest = per_joint("policy.default_pose", settings.default_pose, layout.joints, zeros)
        pose = {f"{joint}/position": at for joint, at in zip(layout.joints, rest, strict=True)}
        offsets = [pose.get(signal, 0.0) for signal in layout.actions]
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

        self._observer = Observer(settings.observation, layout, pose)

        widths = self._observer.widths
        if self.network.inputs not in (None, total := sum(width for _, width in widths)):
            raise InputError(
                f"policy {self.network.name} takes {self.network.inputs} inputs, but "
                f"policy.observation gives {total}: {', '.join(f'{t} {n}' for t, n in widths)}"
            )
        if self.network.outputs not in (None, len(self.joints)):
            raise InputError(
                f"policy {self.network.name} gives {self.network.outputs} actions, "
                f"but {len(self.joints)} joints are commanded: {', '.join(self.joints)}"
            )

    def lacks(self, state: Floats, goal: Floats | None) -> str | None:
        """An input that the observation needs and these do not have."""
        return self._observer.lacks(state, goal)

    def act(self, state: Floats, goal: Floats | None, last_action: Floats) -> Floats:
        try:
            result = self.network.function(self._observer.observe(state, goal, last_action))
            action = np.array(result, float).ravel()
        except (Exception, SystemExit) as error:  # The user's code may raise anything.
            raise PolicyError(f"raised {type(error).__name__}: {one_line(error)}") from None
        if len(action) != len(self.joints):
            raise PolicyError(f"returned {len(action)} values for {len(self.joints)} joints")
        if not np.abs(action).max() < 1e9:
            raise PolicyError("returned NaN or a huge value")
        return action

    def command_of(self, action: Floats) -> Floats:
        command = self._rest.copy()
        command[self._actions] = self.offset + self.scale * action
        return command

    def action_of(self, command: Floats) -> Floats:
        action: Floats = (command[self._actions] - self.offset) / self.scale
        return action
