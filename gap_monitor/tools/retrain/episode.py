"""One run of a policy on a case, in one twin, until the case ends or the robot falls."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gap_monitor.episodes.evaluator import signal_row
from gap_monitor.episodes.outcome import EpisodeOutcome
from gap_monitor.episodes.solo import SoloRollout
from gap_monitor.monitor.setup import Setup
from gap_monitor.policy.contract import Policy, PolicyError
from gap_monitor.tools.retrain.cases import Case
from gap_monitor.tools.retrain.twins import DrawnTwin
from gap_monitor.tools.stress.changes import FaultySensors
from gap_monitor.twin.parameters.adjusting import is_grounded
from gap_monitor.twin.physics import DivergedError
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

#: A legged robot has collapsed if its base is below this share of the height that it started at.
COLLAPSED_HEIGHT = 0.5

#: Stands in for a policy's network. It takes the policy's memory, the network's inputs and the
#: twin's true state signals, and returns the network's output.
Actor = Callable[[Floats, list[Floats], Floats], Floats]


class Trajectory(NamedTuple):
    """What happened on each tick of an episode. It has at least one."""

    states: Floats  # (ticks + 1, channels): the true state signals, from the start on.
    commands: Floats  # (ticks, commands)
    inputs: Floats  # (ticks, inputs): all inputs of the network, end to end.
    actions: Floats  # (ticks, actions): its output.
    #: Whether it ended in a fall, a collision, a safety stop, or a breakdown of twin or policy.
    has_fallen: bool

    @property
    def ticks(self) -> int:
        return len(self.actions)


def run_episode(
    setup: Setup,
    policy: Policy,
    twin: DrawnTwin,
    case: Case,
    rng: np.random.Generator,
    noise_sigma: Floats | float = 0.0,
    actor: Actor | None = None,
) -> Trajectory:
    """Run ``policy``, or ``actor`` under its contract. ``noise_sigma`` is that of each reading."""
    robot, period = twin.robot, 1 / setup.config.rate
    rollout = SoloRollout(setup.config, robot, policy, case.start, case.goals[0])
    if rollout.missing_input:
        raise InputError(f"the twin cannot run the policy without {rollout.missing_input}")
    shadow = rollout.twin
    sensors = FaultySensors(twin.changes, period, seed=int(rng.integers(2**32)))
    noise = noise_sigma * rng.normal(size=(len(case.goals), len(shadow.readings)))
    states = [shadow.readings - robot.offsets]
    watch = _FallWatch(setup, states[0])
    actions: list[Floats] = []
    commands, inputs, has_fallen = [], [], False

    for goal, tick_noise in zip(case.goals, noise, strict=True):
        readings = sensors.read(shadow.readings) + tick_noise
        memory = policy.observe(shadow.state.policy_memory, readings, goal)
        try:
            fed = policy.encoded_inputs(memory)
            action = actor(memory, fed, states[-1]) if actor else policy.network_output(memory, fed)
        except PolicyError as error:
            if not actions:
                raise InputError(f"on its first step in the twin, the policy {error}") from None
            has_fallen = True
            break
        policy.actuate(memory, readings, action)
        try:
            rollout.carry_out(memory, case.voltage)
        except DivergedError:
            has_fallen = True
        states.append(shadow.readings - robot.offsets)
        commands.append(shadow.sent.rows[-1].copy())
        inputs.append(np.concatenate(fed))
        actions.append(action)
        if has_fallen := has_fallen or watch.has_fallen(states[-1], commands[-1], goal):
            break
    return Trajectory(
        np.array(states), np.array(commands), np.array(inputs), np.array(actions), has_fallen
    )


class _FallWatch:
    """Applies the config's rules for falls and other events, and notices a level collapse."""

    def __init__(self, setup: Setup, start: Floats) -> None:
        self._outcome = EpisodeOutcome(setup.task)
        self._period = 1 / setup.config.rate
        robot = setup.robot
        self._height = (
            robot.layout.index["state"]["base/position_z"] if is_grounded(robot) else None
        )
        self._start = start

    def has_fallen(self, state: Floats, command: Floats, goal: Floats) -> bool:
        height = self._height
        if height is not None and state[height] < COLLAPSED_HEIGHT * self._start[height]:
            return True
        self._outcome.step(self._period, signal_row(state, command, goal))
        return any(tally.count for tally in self._outcome.state.events.values())
