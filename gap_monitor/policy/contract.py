"""The policy under its training contract: from state and goal to a command, step by step."""

import hashlib
import math

import numpy as np

from gap_monitor.config.policy import PolicyConfig
from gap_monitor.config.schema import Config
from gap_monitor.config.values import per_joint
from gap_monitor.policy import kernels
from gap_monitor.policy.actions import action_table, driven_commands
from gap_monitor.policy.memory import MemorySlots
from gap_monitor.policy.neighbours import Neighbours
from gap_monitor.policy.network import PolicyNetwork, load_callable, load_onnx, withheld_callable
from gap_monitor.policy.observation import ObservationLayout
from gap_monitor.policy.terms import TermSources
from gap_monitor.signals.kernels import all_within
from gap_monitor.signals.layout import Layout
from gap_monitor.utils.errors import InputError, one_line
from gap_monitor.utils.jit import Floats

#: The largest magnitude of a usable output, in the network's own units. A larger output means that
#: the network has blown up.
MAX_OUTPUT = 1e9


class PolicyError(Exception):
    """The policy raised, or returned something that is no action."""


class Policy:
    """The user's policy under its contract, which turns a state and a goal into a command.

    It keeps no state between steps, so the policy check and the shadow twin share one instance.

    All that the robot's controller carries from step to step is in a *memory*, which the caller
    holds: an array laid out as ``slots`` says. States, goals and rows of commands have the columns
    of ``Layout``.
    """

    def __init__(
        self,
        config: Config,
        layout: Layout,
        *,
        allow_code: bool,
        network: PolicyNetwork | None = None,
    ) -> None:
        """``network`` stands in for the one that the config names."""
        assert config.policy is not None
        self.settings = settings = config.policy
        self.network = network or _load_actor(settings, allow_code=allow_code)
        self._encoder = load_onnx(settings.encoder.path) if settings.encoder else None
        self.hash = _combined_hash(self.network, self._encoder)
        self.tolerance = settings.tolerance

        driven = driven_commands(settings, layout)
        self.joints, self.columns, self.units = driven.names, driven.columns, driven.units
        _check_action_count(self.network, driven.names)

        observed_joints = _observed_joints(settings, layout, driven.names)
        #: The default joint positions, in rad or m, keyed by the name of the position signal.
        self.default_pose = _default_pose(settings, layout, observed_joints)
        sources = TermSources(layout, observed_joints, driven.names, self.default_pose)
        self.observation = ObservationLayout(settings, layout, sources, self.network, self._encoder)

        self._action_table = action_table(settings, driven, self.default_pose, 1 / config.rate)
        self.scale = self._action_table[kernels.ACTION_SCALE]
        #: (actions,): the change of command for a unit of action, within one step.
        self.gain = self.scale * (1 - settings.smoothing)
        self._state_columns = layout.columns("state", driven.signals)
        if settings.relative_to == "state" and len(self._state_columns) < len(self.joints):
            raise InputError("policy.relative_to: these commands have no counterpart in the state")
        self._zeros = np.zeros(len(self.joints))
        self._sets_positions = all(name.endswith("/position") for name in driven.signals)
        #: rad by which the gait's phase advances in a step; 0 if the policy has no gait.
        self.phase_step = _phase_step(settings, config.rate)

        self._neighbours = [
            (block.columns, Neighbours(block.term, layout))
            for block in self.observation.blocks
            if block.term.term == "nearest_agents"
        ]
        self.sees_agents = bool(self._neighbours)

        self._lay_out_memory()
        # The cached result of ``missing_input``, and the pattern of NaN inputs that it is valid
        # for.
        self._missing_input: str | None = None
        self._missing_pattern: bytes | None = None

    def _lay_out_memory(self) -> None:
        observation = self.observation
        self.slots = MemorySlots.of(
            actions=len(self.joints),
            actor_hidden=self.network.hidden_width,
            encoder_hidden=self._encoder.hidden_width if self._encoder else 0,
            depth=observation.depth,
            width=observation.width,
        )
        self._latent = self.slots.newest.start + np.flatnonzero(observation.is_of_kind("encoder"))
        starts_blank = self.settings.history_start == "zeros"
        step_settings = len(self.joints), observation.depth, self.phase_step, starts_blank
        self._observe_arguments = (*observation.tables, step_settings)

    def initial_memory(self, last_command: Floats | None = None) -> Floats:
        """The memory of a controller that has just started.

        ``last_command`` is the row of commands that was sent before the start, if any.
        """
        memory = np.zeros(self.slots.size)
        memory[self.slots.command] = np.nan if last_command is None else last_command[self.columns]
        return memory

    def step(
        self, memory: Floats, state: Floats, goal: Floats, others: Floats | None = None
    ) -> Floats:
        """A new memory, one step later, with that step's command in it. Raises ``PolicyError``.

        ``others`` (n, 4) has the x, y, vx and vy of each agent around, in the world.
        """
        after = self.observe(memory, state, goal)
        if others is not None:
            for columns, neighbours in self._neighbours:
                after[self.slots.newest][columns] = neighbours.entries(state, others)
        self.act(after, state)
        return after

    def step_with_gait_stopped(self, memory: Floats, state: Floats, goal: Floats) -> Floats | None:
        """``step``, as the other controller that ``policy.maybe_still_below`` allows takes it.

        The new memory keeps the running phase, so either controller may take the next step. None if
        the two do not differ on this one.
        """
        if not self.settings.maybe_still_below:
            return None
        after = self.observe(memory, state, goal)
        running = after[self.slots.history].copy()
        if (stopped := self.observation.with_gait_stopped(running)) is None:
            return None
        after[self.slots.history] = stopped
        self.act(after, state)
        after[self.slots.history] = running
        return after

    def observe(self, memory: Floats, state: Floats, goal: Floats) -> Floats:
        """The first half of a step: a new memory, with this observation added to its history."""
        return kernels.observe(memory, state, goal, *self._observe_arguments)

    def act(self, memory: Floats, state: Floats, inputs: list[Floats] | None = None) -> None:
        """The second half of a step: run the network, and write its command to the memory.

        The network gets ``inputs``. If that is None, they are built from the memory's history.
        """
        if inputs is None:
            inputs = self.encoded_inputs(memory)
        self.actuate(memory, state, self.network_output(memory, inputs))

    def encoded_inputs(self, memory: Floats) -> list[Floats]:
        """``network_inputs``, once any encoder has completed the newest observation."""
        if self._encoder:
            self._encode(self._encoder, memory)
        return self.network_inputs(memory)

    def network_output(self, memory: Floats, inputs: list[Floats]) -> Floats:
        """(actions,): run the network, which advances its recurrent state in the memory."""
        return _run(self.network, inputs, memory[self.slots.actor_hidden], len(self.joints))

    def actuate(self, memory: Floats, state: Floats, output: Floats) -> None:
        """Write the action and the command that follow from a network's output to the memory."""
        slots, settings = self.slots, self.settings
        if settings.relative_to is None:
            reference = self._zeros
        elif settings.relative_to == "state":
            reference = state[self._state_columns]
        else:
            reference = memory[slots.command]
        kernels.actuate(output, reference, settings.smoothing, self._action_table, memory)

    def network_inputs(self, memory: Floats) -> list[Floats]:
        """Each input of the policy's network, from the memory's history."""
        observation, history = self.observation, memory[self.slots.history]
        return [observation.assemble(history, indices) for indices in observation.actor_indices]

    def _encode(self, encoder: PolicyNetwork, memory: Floats) -> None:
        """Run the encoder, whose output is a term of the newest observation."""
        observation, history = self.observation, memory[self.slots.history]
        inputs = [observation.assemble(history, indices) for indices in observation.encoder_indices]
        hidden = memory[self.slots.encoder_hidden]
        memory[self._latent] = _run(encoder, inputs, hidden, len(self._latent))

    def guess_action(self, command: Floats) -> Floats:
        """Estimate the action behind a row of commands, ignoring smoothing and limits.

        The estimate is zero if the commands are relative (``policy.relative_to``).
        """
        return self.action_behind(command[self.columns])

    def action_behind(self, sent: Floats) -> Floats:
        """As ``guess_action``, from only the commands (actions,) that the policy decides."""
        return (
            self._zeros
            if self.settings.relative_to
            else (sent - self.command_at_rest()) / self.scale
        )

    def command_at_rest(self) -> Floats:
        """(actions,): what is added to the scaled actions, which is mostly the default pose."""
        offsets: Floats = self._action_table[kernels.ACTION_OFFSET]
        return offsets

    def holding_command(self, state: Floats) -> Floats:
        """(actions,): the commands that ask for no motion in ``state``."""
        return state[self._state_columns] if self._sets_positions else self.command_at_rest()

    def shift_phase(self, memory: Floats, angle: float) -> None:
        """Advance the gait by ``angle`` rad, in place and throughout the history."""
        memory[kernels.GAIT_PHASE] += angle
        history = memory[self.slots.history].reshape(self.observation.depth, -1)
        history[:, self.observation.is_angle] += angle

    def missing_input(self, state: Floats, goal: Floats) -> str | None:
        """Describe a signal that the observation needs and that is NaN; None if there is none."""
        pattern = np.isnan(state).tobytes() + np.isnan(goal).tobytes()
        if pattern != self._missing_pattern:
            entries = self.observe(self.initial_memory(), state, goal)[self.slots.newest]
            self._missing_input = self.observation.missing_input(entries)
            # A ``BLANK`` (infinite) entry may hide a NaN that shows later under the same pattern,
            # so such a result is not cached.
            self._missing_pattern = None if np.isinf(entries).any() else pattern
        return self._missing_input


def _load_actor(settings: PolicyConfig, *, allow_code: bool) -> PolicyNetwork:
    if settings.path:
        return load_onnx(settings.path, settings.output)
    if allow_code:
        return load_callable(str(settings.callable))
    return withheld_callable()


def _combined_hash(actor: PolicyNetwork, encoder: PolicyNetwork | None) -> str:
    if encoder is None:
        return actor.hash
    return hashlib.sha256((actor.hash + encoder.hash).encode()).hexdigest()


def _check_action_count(actor: PolicyNetwork, driven: tuple[str, ...]) -> None:
    if actor.output_width not in (None, len(driven)):
        raise InputError(
            f"policy {actor.name} gives {actor.output_width} actions, "
            f"but {len(driven)} joints are commanded: {', '.join(driven)}"
        )


def _observed_joints(
    settings: PolicyConfig, layout: Layout, driven: tuple[str, ...]
) -> tuple[str, ...]:
    """The joints that an observation term covers if it names none.

    They are ``policy.joints`` if all of those are measured, and otherwise all of the robot's
    joints.
    """
    if settings.joints and all(name in layout.joints for name in driven):
        return driven
    return layout.joints


def _default_pose(
    settings: PolicyConfig, layout: Layout, observed_joints: tuple[str, ...]
) -> dict[str, float]:
    """The default pose from ``policy.default_pose``, keyed by position signal.

    A mapping there may name any joint. A list or a single number applies to ``observed_joints``.
    """
    joints = layout.joints if isinstance(settings.default_pose, dict) else observed_joints
    positions = per_joint("policy.default_pose", settings.default_pose, joints, [0.0] * len(joints))
    return {f"{joint}/position": value for joint, value in zip(joints, positions, strict=True)}


def _phase_step(settings: PolicyConfig, rate: float) -> float:
    periods = [term.period for term in settings.terms_of("gait_phase") if term.period]
    return math.tau / rate / periods[0] if periods else 0.0


def _run(network: PolicyNetwork, inputs: list[Floats], hidden: Floats, width: int) -> Floats:
    output = checked_output(network, inputs, hidden)
    if len(output) != width:
        raise PolicyError(f"returned {len(output)} values, not {width}")
    return output


def checked_output(network: PolicyNetwork, inputs: list[Floats], hidden: Floats) -> Floats:
    """The network's output, flat. Raises ``PolicyError`` unless it is usable numbers."""
    try:
        output = np.array(network.run(inputs, hidden), float).ravel()
    except (Exception, SystemExit) as error:  # The user's code may raise anything.
        raise PolicyError(f"raised {type(error).__name__}: {one_line(error)}") from None
    if not all_within(output, MAX_OUTPUT):
        raise PolicyError("returned NaN or a huge value")
    return output
