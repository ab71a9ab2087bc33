"""The policy under its training contract: from state and goal to a command, step by step."""

import hashlib
import math
from itertools import pairwise

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.config.values import per_joint
from gap_monitor.policy import kernels as observing
from gap_monitor.policy.network import Network, load_callable, load_onnx, withheld_callable
from gap_monitor.policy.observation import Observer, limits
from gap_monitor.policy.terms import Sources
from gap_monitor.signals.kernels import all_within
from gap_monitor.signals.layout import Layout
from gap_monitor.utils.errors import InputError, one_line, unknown
from gap_monitor.utils.jit import Floats


class PolicyError(Exception):
    """The policy raised, or returned something that is no action."""


def driven_signals(config: Config, layout: Layout) -> dict[str, str]:
    """By joint, rotor or signal of the base, in the policy's order: the command that it decides."""
    parts = [signal.rpartition("/")[0] for signal in layout.actions]
    found = {
        part if parts.count(part) == 1 else signal: signal
        for part, signal in zip(parts, layout.actions, strict=True)
    }
    names = (config.policy and config.policy.joints) or tuple(found)
    for name in names:
        if name not in found:
            raise InputError(f"policy.joints: {unknown('commanded joint', name, found)}")
    return {name: found[name] for name in names}


class Policy:
    """Keeps no state, so the check and the shadow twin share one.

    All that the robot's controller carries from step to step is in a *memory*: the gait's phase,
    a count of steps, and the parts that this class has slices for.
    """

    def __init__(self, config: Config, layout: Layout, *, allow_code: bool) -> None:
        assert config.policy is not None
        settings = self.settings = config.policy
        if settings.path:
            self.network = load_onnx(settings.path, settings.output)
        else:
            self.network = (load_callable if allow_code else withheld_callable)(
                str(settings.callable)
            )
        self._encoder = load_onnx(settings.encoder.path) if settings.encoder else None
        self.hash = self.network.hash
        if self._encoder:
            self.hash = hashlib.sha256((self.hash + self._encoder.hash).encode()).hexdigest()
        driven = driven_signals(config, layout)
        self.joints, self.tolerance = tuple(driven), settings.tolerance
        self.columns = layout.columns("command", driven.values())
        units = dict(zip(layout.state, layout.units, strict=True))
        self.units = [units.get(signal, "") for signal in driven.values()]
        if self.network.outputs not in (None, len(driven)):
            raise InputError(
                f"policy {self.network.name} gives {self.network.outputs} actions, "
                f"but {len(driven)} joints are commanded: {', '.join(driven)}"
            )

        watched = all(name in layout.joints for name in driven)
        joints = self.joints if settings.joints and watched else layout.joints
        posed = layout.joints if isinstance(settings.default_pose, dict) else joints
        rest = per_joint("policy.default_pose", settings.default_pose, posed, [0.0] * len(posed))
        self.pose = {f"{joint}/position": at for joint, at in zip(posed, rest, strict=True)}
        sources = Sources(layout, joints, self.joints, self.pose)
        self.observer = Observer(settings, layout, sources, self.network, self._encoder)
        self._shaping = self._action_settings(list(driven.values()), 1 / config.rate)
        self.scale = self._shaping[observing.SCALE]
        #: The change of command for a unit of action, within one step.
        self.gain = self.scale * (1 - settings.smoothing)
        self._measured = layout.columns("state", driven.values())
        if settings.relative_to == "state" and len(self._measured) < len(driven):
            raise InputError("policy.relative_to: these commands have no counterpart in the state")
        self._zeros = np.zeros(len(driven))
        self.no_goal = np.full(len(layout.goal), np.nan)
        periods = [term.period for term in settings.terms_of("gait_phase") if term.period]
        #: rad by which the gait's phase advances in a step.
        self.pace = math.tau / config.rate / periods[0] if periods else 0.0

        encoder_hidden = self._encoder.hidden if self._encoder else 0
        sizes = [len(driven)] * 3 + [self.network.hidden, encoder_hidden]
        ends = np.cumsum(
            [observing.ACTION, *sizes, self.observer.depth * self.observer.width]
        ).tolist()
        self.action, self.command, self.free, self._hidden, self._encoder_hidden, self.history = (
            slice(start, end) for start, end in pairwise(ends)
        )
        self.hidden = slice(self._hidden.start, self._encoder_hidden.stop)
        self.newest = slice(ends[-1] - self.observer.width, ends[-1])
        self._latent = self.newest.start + np.flatnonzero(self.observer.of_kind("encoder"))
        sizing = len(driven), self.observer.depth, self.pace, settings.history_start == "zeros"
        self._observing = *self.observer.terms, *sizing
        #: Which inputs were NaN when ``lacks`` was last worked out, and its answer.
        self._lacked: tuple[bytes | None, str | None] = None, None

    def _action_settings(self, signals: list[str], period: float) -> Floats:
        settings, names = self.settings, self.joints
        usual = [0.0 if settings.relative_to else self.pose.get(s, 0.0) for s in signals]
        scale = per_joint("policy.action_scale", settings.action_scale, names, [1.0] * len(names))
        if not all(scale):
            raise InputError("policy.action_scale cannot be zero")
        rates = per_joint("policy.rate_limit", settings.rate_limit, names, [math.inf] * len(names))
        if min(rates) <= 0:
            raise InputError("policy.rate_limit must be above zero")
        return np.array(
            [
                scale,
                per_joint("policy.action_offset", settings.action_offset, names, usual),
                *limits("policy.action_clip", settings.action_clip, names),
                *limits("policy.command_clip", settings.command_clip, names),
                np.multiply(rates, period),
            ]
        )

    def fresh(self, command: Floats | None = None) -> Floats:
        """The memory of a controller that has just started, after this row of commands."""
        memory = np.zeros(self.history.stop)
        memory[self.command] = np.nan if command is None else command[self.columns]
        return memory

    def guess_action(self, command: Floats) -> Floats:
        """The action behind a row of commands, were nothing smoothed, limited or relative."""
        if self.settings.relative_to:
            return self._zeros
        action: Floats = (command[self.columns] - self._shaping[observing.OFFSET]) / self.scale
        return action

    def shift_phase(self, memory: Floats, angle: float) -> None:
        memory[observing.GAIT] += angle
        memory[self.history].reshape(self.observer.depth, -1)[:, self.observer.angles] += angle

    def observe(self, memory: Floats, state: Floats, goal: Floats) -> Floats:
        """A new memory, with this step's terms added to the history."""
        return observing.observe(memory, state, goal, *self._observing)

    def lacks(self, state: Floats, goal: Floats) -> str | None:
        """An input that the observation needs and these do not have."""
        holes = np.isnan(state).tobytes() + np.isnan(goal).tobytes()
        if holes != self._lacked[0]:
            row = self.observe(self.fresh(), state, goal)[self.newest]
            # A term that is blank for now may lack something later.
            self._lacked = None if np.isinf(row).any() else holes, self.observer.lacks(row)
        return self._lacked[1]

    def act(self, memory: Floats, state: Floats, inputs: list[Floats] | None = None) -> None:
        """Complete a step that ``observe`` began, on the memory's inputs unless given others."""
        observer, history = self.observer, memory[self.history]
        if inputs is None:
            if self._encoder:
                own = [observer.assembled(history, order) for order in observer.encoder_inputs]
                hidden = memory[self._encoder_hidden]
                memory[self._latent] = _run(self._encoder, own, hidden, len(self._latent))
            inputs = [observer.assembled(history, order) for order in observer.inputs]
        result = _run(self.network, inputs, memory[self._hidden], len(self.joints))
        reference, relative_to = self._zeros, self.settings.relative_to
        if relative_to:
            reference = state[self._measured] if relative_to == "state" else memory[self.command]
        observing.actuate(result, reference, self.settings.smoothing, self._shaping, memory)

    def step(self, memory: Floats, state: Floats, goal: Floats) -> Floats:
        """The memory after one step, with its command in it. Raises ``PolicyError``."""
        after = self.observe(memory, state, goal)
        self.act(after, state)
        return after


def _run(network: Network, inputs: list[Floats], hidden: Floats, width: int) -> Floats:
    try:
        result = np.array(network.run(inputs, hidden), float).ravel()
    except (Exception, SystemExit) as error:  # The user's code may raise anything.
        raise PolicyError(f"raised {type(error).__name__}: {one_line(error)}") from None
    if len(result) != width:
        raise PolicyError(f"returned {len(result)} values, not {width}")
    if not all_within(result, 1e9):
        raise PolicyError("returned NaN or a huge value")
    return result
