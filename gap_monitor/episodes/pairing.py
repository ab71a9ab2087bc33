"""One episode, scored on the robot and on the shadow twin beside it."""

from contextlib import suppress

from gap_monitor.checks.policy.comparison import PolicyComparison
from gap_monitor.config.episodes import FAILURE, SUCCESS
from gap_monitor.config.schema import Config
from gap_monitor.episodes.evaluator import Evaluator, row_of
from gap_monitor.episodes.record import PairedMetric
from gap_monitor.episodes.task import EVENTS, Task
from gap_monitor.policy.contract import PolicyError
from gap_monitor.signals.goals import Goals
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.robot import Robot
from gap_monitor.twin.shadow import ShadowTwin
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import Stateful

#: A twin that is slower than the robot gets this much longer to succeed, within the case's time.
OVERTIME = 2 * SECOND
_OF_OUTCOME = ("success", "time_to_complete")


class Pairing(Stateful):
    MEMORY = ("shadow", "_real", "_sim", "shadow_error", "failure", "time", "_limit")

    def __init__(
        self, config: Config, robot: Robot, check: PolicyComparison | None, task: Task
    ) -> None:
        self._robot, self._check, self._task = robot, check, task
        self._modes = {name.lower() for name in config.modes}
        self._period = nanoseconds(1 / config.rate)
        self.shadow = ShadowTwin(config, robot, check.policy if check else None)
        self._real, self._sim = (Evaluator(config, robot, task) for _ in range(2))
        self.shadow_error = ""
        #: The rule and text of what stopped the shadow twin, until a later episode gets going.
        self.failure: list[str] | None = None
        self.time = self._limit = 0
        self._inputs: tuple[History, Goals, float] | None = None

    @property
    def is_due(self) -> bool:
        return self.time >= self._limit

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(self._real.own.problems + self._sim.own.problems))

    def start(self, case: str, time: int, state: Floats, commands: History, goals: Goals) -> None:
        memory = self._check.memory_before(time, goals) if self._check else None
        self.shadow.start(time, state, commands, goals.latest, memory)
        self._real.start(case)
        self._sim.start(case)
        self.time, self.shadow_error = time, ""
        self._limit = time + nanoseconds(self._task.duration(case)) - self._period // 2

    def step(self, time: int, real: Floats, state: Floats, commands: History, goals: Goals) -> None:
        """Add a tick. ``real`` is the robot's row, and ``state`` the step twin's."""
        seconds, self.time = (time - self.time) / SECOND, time
        self._real.step(seconds, real, real)
        self._real.follow(time, commands)
        self._inputs = commands, goals, self._robot.voltage(real)
        self.shadow.carry(state)
        if not self.shadow_error and self._advance(real):
            sim = row_of(self.shadow.readings, self.shadow.command, goals.latest)
            self._sim.step(seconds, sim, real)
            if self.shadow.kind == "policy":
                self._sim.follow(time, self.shadow.sent)

    def _advance(self, real: Floats) -> bool:
        assert self._inputs is not None
        try:
            self.shadow.advance(self.time, *self._inputs)
            if self.shadow.has_toppled(real):
                raise DivergedError("it lost its balance")
        except DivergedError as error:
            if self.shadow.kind == "commands":  # Commands without feedback may well lead nowhere.
                self.shadow_error = f"on the robot's commands, with no policy, {error}"
                return False
            self.failure = ["twin_diverged", f"The shadow twin diverged: {error}"]
        except PolicyError as error:
            self.failure = ["policy_error", f"The policy {error}"]
        else:
            self.failure = None
            return True
        self.shadow_error = self.failure[1]
        return False

    def metrics(self, *, whole: bool, verdict: str, mode: str) -> dict[str, PairedMetric]:
        """``whole`` is whether the task ran its course; ``mode`` is the one that cut it short."""
        if whole and self.shadow.kind == "policy" and not self.shadow_error:
            self._play_on()
        real, sim = self._real.results(), {} if self.shadow_error else self._sim.results()
        for name, (_, meant) in EVENTS.items():
            if meant in self._modes:
                real[name] = max(real.get(name, 0.0), float(mode.lower() == meant))
        stopped = any(mode.lower() == meant for _, meant in EVENTS.values())
        for side, judged in ((real, whole or stopped), (sim, whole)):
            if not (judged or side.get("success")):
                side.pop("success", None)
        if verdict in (SUCCESS, FAILURE):
            real["success"] = float(verdict == SUCCESS)
            if verdict == FAILURE:
                real.pop("time_to_complete", None)
        if self.shadow.kind != "policy":  # It succeeds or fails by the robot's decisions.
            sim = {name: value for name, value in sim.items() if name not in _OF_OUTCOME}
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

    def _play_on(self) -> None:
        time, outcome = self.time, self._sim.outcome
        with suppress(DivergedError, PolicyError):
            while (
                self._inputs
                and outcome.is_pending
                and time < min(self._limit, self.time + OVERTIME)
            ):
                time += self._period
                self.shadow.advance(time, *self._inputs)
                row = row_of(self.shadow.readings, self.shadow.command, self._inputs[1].latest)
                outcome.step_success(self._period / SECOND, row)
