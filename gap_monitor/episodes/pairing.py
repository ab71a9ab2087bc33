"""One episode, scored on the robot and on the shadow twin beside it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.policy.comparison import PolicyComparison
from gap_monitor.config.episodes import FAILURE, SUCCESS
from gap_monitor.config.schema import Config
from gap_monitor.episodes.evaluator import Evaluator, EvaluatorState, signal_row
from gap_monitor.episodes.record import PairedMetric
from gap_monitor.episodes.task import EVENTS, Task
from gap_monitor.policy.contract import PolicyError
from gap_monitor.signals.goals import Goals
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.robot import Robot
from gap_monitor.twin.shadow import ShadowKind, ShadowTwin, ShadowTwinState
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: The extra time in ns that a shadow twin gets to succeed after the robot's episode has ended, but
#: never past the case's duration. It is short because all of it is simulated on the episode's last
#: tick.
OVERTIME = 2 * SECOND


class _ShadowInputs(NamedTuple):
    commands: History
    goals: Goals
    voltage: float


@dataclass
class PairingState(ComponentState):
    shadow: ShadowTwinState
    real: EvaluatorState
    sim: EvaluatorState
    shadow_error: str = ""  # Why the shadow twin stopped in this episode, if it did.
    #: The finding for a failed shadow twin. It stays until a later episode's twin advances.
    failure: Finding | None = None
    time: int = 0  # The time of the episode's latest tick, in ns.
    deadline: int = 0  # The time at which the case's duration is over, in ns.


class EpisodePairing:
    """Runs the shadow twin beside the robot through an episode, and scores both alike.

    ``comparison`` is None if there is no policy that the twin can run.
    """

    def __init__(
        self, config: Config, robot: Robot, comparison: PolicyComparison | None, task: Task
    ) -> None:
        self._robot = robot
        self._comparison = comparison
        self._task = task
        self._mode_names = {name.lower() for name in config.modes}
        self._period = nanoseconds(1 / config.rate)
        self.shadow = ShadowTwin(config, robot, comparison.policy if comparison else None)
        self._real = Evaluator(config, robot, task)
        self._sim = Evaluator(config, robot, task)
        self._last_inputs: _ShadowInputs | None = None
        self.state = PairingState(self.shadow.state, self._real.state, self._sim.state)

    @property
    def time(self) -> int:
        return self.state.time

    @property
    def shadow_error(self) -> str:
        return self.state.shadow_error

    @property
    def is_out_of_time(self) -> bool:
        return self.state.time >= self.state.deadline

    @property
    def notes(self) -> list[str]:
        """The errors that the user's metric functions raised, on the robot or in the twin."""
        problems = self._real.user_metrics.problems + self._sim.user_metrics.problems
        return list(dict.fromkeys(problems))

    def start(
        self, case_id: str, time: int, estimate: Floats, commands: History, goals: Goals
    ) -> None:
        """Start an episode, with the shadow twin at the step twin's state ``estimate``."""
        memory = self._comparison.memory_before(time, goals) if self._comparison else None
        self.shadow.start(time, estimate, commands, goals.latest, memory)
        self._real.start(case_id)
        self._sim.start(case_id)
        self.state.time = time
        self.state.shadow_error = ""
        # The deadline is half a period early, so that jitter cannot lengthen the episode by a tick.
        self.state.deadline = time + nanoseconds(self._task.duration(case_id)) - self._period // 2

    def step(
        self, time: int, real_row: Floats, estimate: Floats, commands: History, goals: Goals
    ) -> None:
        """Add a tick to both sides. ``real_row`` is the robot's ``signal_row``."""
        state, shadow = self.state, self.shadow
        seconds = (time - state.time) / SECOND
        state.time = time
        self._real.step(seconds, real_row, real_row)
        self._real.add_commands(time, commands)

        self._last_inputs = _ShadowInputs(commands, goals, self._robot.voltage(real_row))
        shadow.copy_load(estimate)
        if not state.shadow_error:
            self._advance_shadow(self._last_inputs, real_row)
        if state.shadow_error:
            return
        self._sim.step(seconds, signal_row(shadow.readings, shadow.command, goals.latest), real_row)
        if self._shadow_runs_policy:
            self._sim.add_commands(time, shadow.sent)

    def metrics(self, *, ran_its_course: bool, verdict: str, mode: str) -> dict[str, PairedMetric]:
        """End the episode, and pair each of the robot's metrics with the twin's.

        ``verdict`` is the operator's verdict of success or failure, and ``mode`` is the mode that
        cut the episode short. Either may be empty.
        """
        real = self._real_metrics(ran_its_course, verdict, mode.lower())
        sim = self._sim_metrics(ran_its_course)
        return {
            name: PairedMetric(
                sim=sim.get(name),
                real=real[name],
                gap=real[name] - sim[name] if name in sim else None,
                unit=metric.unit,
                better=metric.better,
            )
            for name, metric in self._task.metrics.items()
            if name in real
        }

    @property
    def _shadow_runs_policy(self) -> bool:
        """Whether the shadow twin runs the policy, rather than replaying the robot's commands."""
        return self.shadow.kind is ShadowKind.POLICY

    def _advance_shadow(self, inputs: _ShadowInputs, real_row: Floats) -> None:
        """Simulate the shadow twin up to this tick, and set ``shadow_error`` if it fails."""
        state = self.state
        try:
            self.shadow.advance(state.time, *inputs)
            if self.shadow.has_toppled(real_row):
                raise DivergedError("it lost its balance")
        except DivergedError as error:
            if self._shadow_runs_policy:
                self._fail("twin_diverged", f"The shadow twin diverged: {error}")
            else:  # Commands replayed in open loop may well diverge, so this raises no alert.
                state.shadow_error = f"on the robot's commands, with no policy, {error}"
        except PolicyError as error:
            self._fail("policy_error", f"The policy {error}")
        else:
            state.failure = None

    def _fail(self, rule: str, text: str) -> None:
        self.state.failure = Finding(rule, "monitor", text)
        self.state.shadow_error = text

    def _real_metrics(self, ran_its_course: bool, verdict: str, mode: str) -> dict[str, float]:
        metrics = self._real.results()
        for name, event in EVENTS.items():
            if event.mode in self._mode_names:
                metrics[name] = max(metrics.get(name, 0.0), float(mode == event.mode))
        ended_in_event = any(mode == event.mode for event in EVENTS.values())
        if not (ran_its_course or ended_in_event):
            _drop_failure(metrics)
        if verdict == SUCCESS:
            metrics["success"] = 1.0
        elif verdict == FAILURE:
            metrics["success"] = 0.0
            metrics.pop("time_to_complete", None)
        return metrics

    def _sim_metrics(self, ran_its_course: bool) -> dict[str, float]:
        if self.state.shadow_error:
            return {}
        if ran_its_course and self._shadow_runs_policy:
            self._play_overtime()
        metrics = self._sim.results()
        # A twin that replays the robot's commands has no success of its own to report.
        if not self._shadow_runs_policy:
            metrics.pop("success", None)
            metrics.pop("time_to_complete", None)
        elif not ran_its_course:
            _drop_failure(metrics)
        return metrics

    def _play_overtime(self) -> None:
        """Run the shadow twin alone for up to ``OVERTIME``, scoring only whether it succeeds."""
        inputs, shadow, outcome = self._last_inputs, self.shadow, self._sim.outcome
        if inputs is None:
            return
        time = self.state.time
        end = min(self.state.deadline, time + OVERTIME)
        with suppress(DivergedError, PolicyError):
            while outcome.is_pending and time < end:
                time += self._period
                shadow.advance(time, *inputs)
                row = signal_row(shadow.readings, shadow.command, inputs.goals.latest)
                outcome.step_success(self._period / SECOND, row)


def _drop_failure(metrics: dict[str, float]) -> None:
    """Remove a ``success`` of 0, because a task that was cut short has not failed."""
    if not metrics.get("success"):
        metrics.pop("success", None)
