"""One episode, scored on the robot and on the shadow twin beside it."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.jobs import Job
from gap_monitor.checks.policy.comparison import PolicyComparison
from gap_monitor.checks.results import EpisodePlayed
from gap_monitor.config.episodes import FAILURE, SUCCESS
from gap_monitor.config.schema import Config
from gap_monitor.episodes.evaluator import Evaluator, EvaluatorState, signal_row
from gap_monitor.episodes.record import EndedBy, PairedMetric
from gap_monitor.episodes.task import EVENTS, Task
from gap_monitor.policy.contract import PolicyError
from gap_monitor.signals.goals import Goals
from gap_monitor.signals.sightings import Sighting
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin.agents.scene import Scene
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.robot import Robot
from gap_monitor.twin.shadow import ShadowKind, ShadowTwin, ShadowTwinState, command_at
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Flags, Floats
from gap_monitor.utils.state import ComponentState

if TYPE_CHECKING:  # Only a robot among other agents loads their kernels.
    from gap_monitor.episodes.agent_metrics import AgentMetrics

#: The extra time in ns that a shadow twin gets to succeed after the robot's episode has ended, but
#: never past the case's duration. It is short because all of it is simulated on the episode's last
#: tick.
OVERTIME = 2 * SECOND
#: The time in ns for which a failed shadow twin must run again before its finding ends. That is
#: long enough for an unstable simulation to blow up anew, and for a policy's history to fill.
RETEST_TIME = 2 * SECOND
#: After a break of more than this many control periods, a retest starts from the robot's state
#: again, so that no tick has a long stretch to simulate.
MAX_RETEST_STEP = 5


class RobotTick(NamedTuple):
    """What is known of the robot on one tick."""

    time: int  # ns
    readings: Floats  # (channels,): the newest value of each state signal.
    is_new: Flags  # (channels,): whether that value arrived on this tick.
    estimate: Floats  # The step twin's estimate of the robot's full state.
    commands: History
    goals: Goals
    scene: Scene | None = None
    sightings: tuple[Sighting, ...] = ()


@dataclass
class PairingState(ComponentState):
    shadow: ShadowTwinState
    real: EvaluatorState
    sim: EvaluatorState
    sampled: Floats  # (channels,): the twin's readings at the times of the robot's newest ones.
    agents: ComponentState | None
    shadow_error: str = ""  # Why the shadow twin stopped in this episode, if it did.
    #: The finding for a failed shadow twin. It stays until the twin has passed a retest.
    failure: Finding | None = None
    retested: int = 0  # The ns for which the twin has run well since it failed.
    is_running: bool = False  # Whether the twin has been started, and has not failed or ended.
    time: int = 0  # The time of the episode's latest tick, in ns.
    deadline: int = 0  # The time at which the case's duration is over, in ns.
    started_at: int = 0  # ns
    #: Under a camera policy: this episode as the twin has played it off the tick, once it has.
    played: EpisodePlayed | None = None
    has_new_goal: bool = False  # Whether the goal has changed since the start, under that policy.
    first_goal: list[float] = field(default_factory=list)


class EpisodePairing:
    """Runs the shadow twin beside the robot through an episode, and scores both alike.

    ``comparison`` is None if there is no policy that the twin can run.
    """

    def __init__(
        self,
        config: Config,
        robot: Robot,
        comparison: PolicyComparison | None,
        task: Task,
        policy_hash: str,
    ) -> None:
        self._policy_hash = policy_hash
        self._robot = robot
        self._comparison = comparison
        self._task = task
        self._mode_names = {name.lower() for name in config.modes}
        self._period = nanoseconds(1 / config.rate)
        self.shadow = ShadowTwin(config, robot, comparison.policy if comparison else None)
        self._real = Evaluator(config, robot, task)
        self._sim = Evaluator(config, robot, task)
        self._last_tick: RobotTick | None = None
        self._has_camera_policy = bool(config.policy and config.policy.images)
        self._job: Job | None = None
        sampled = np.full(len(robot.signals), np.nan)
        self._has_commands = bool(config.command)
        self.agents = _agent_metrics(config, robot)
        self._sees_agents = bool(comparison and comparison.policy.sees_agents)
        of_agents = self.agents.state if self.agents else None
        self.state = PairingState(
            self.shadow.state, self._real.state, self._sim.state, sampled, of_agents
        )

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
        """The errors that the user's metric functions raised, and why a policy did not run."""
        problems = self._real.user_metrics.problems + self._sim.user_metrics.problems
        if why := self._why_unplayed:
            problems.append(f"The twin followed the robot's commands, and not the policy: {why}")
        return list(dict.fromkeys(problems))

    @property
    def kind(self) -> ShadowKind:
        """What has driven the twin whose metrics count."""
        return ShadowKind.POLICY if self._played else self.shadow.kind

    @property
    def _played(self) -> EpisodePlayed | None:
        return None if self._why_unplayed else self.state.played

    @property
    def _why_unplayed(self) -> str:
        """Why a camera policy has no run to compare with; otherwise empty."""
        state = self.state
        if not self._has_camera_policy:
            return ""
        if state.has_new_goal:
            return "the goal changed during the episode"
        return state.played.problem if state.played else "it was not rendered in time"

    def due_job(self) -> Job | None:
        job, self._job = self._job, None
        return job

    def take_played(self, played: EpisodePlayed) -> None:
        if played.start == self.state.started_at:
            self.state.played = played

    def start(self, case_id: str, tick: RobotTick) -> None:
        """Start an episode, with the shadow twin in the robot's state."""
        state = self.state
        self._real.start(case_id)
        self._sim.start(case_id)
        state.time = tick.time
        state.shadow_error = ""
        # The deadline is half a period early, so that jitter cannot lengthen the episode by a tick.
        state.deadline = tick.time + nanoseconds(self._task.duration(case_id)) - self._period // 2
        if self._has_commands:
            self._start_shadow(tick)
        else:
            state.shadow_error = "the config has no commands"
        if self.agents:
            self.agents.start(tick.time)
        state.sampled[:] = tick.readings
        if self._has_camera_policy:
            from gap_monitor.episodes.rendered import RenderedEpisodeJob  # It loads the renderer.

            state.started_at, state.played, state.has_new_goal = tick.time, None, False
            state.first_goal = tick.goals.latest.tolist()
            now = tick.estimate.copy(), tick.readings.copy(), tick.goals.latest.copy()
            self._job = RenderedEpisodeJob(tick.time, case_id, *now, self._policy_hash)

    def step(self, tick: RobotTick) -> None:
        """Add a tick to both sides."""
        if self.agents and self._sees_agents:
            self.agents.see_peers(tick.sightings)
            self.shadow.others = self.agents.others
        self._step_robots(tick)
        if self.agents and tick.scene:
            self.agents.step(tick.scene, None if self.shadow_error else self.shadow.readings)

    def _step_robots(self, tick: RobotTick) -> None:
        state, shadow = self.state, self.shadow
        seconds = (tick.time - state.time) / SECOND
        state.time = tick.time
        self._last_tick = tick
        if state.first_goal:
            state.has_new_goal |= not np.allclose(
                tick.goals.latest, state.first_goal, equal_nan=True
            )

        # Both sides are scored against the same commands. A twin that runs the policy has not yet
        # acted on this tick's state, so the robot's answer to that state does not count yet either.
        if self._shadow_runs_policy:
            sent_until = tick.time - self._period // 2
            real_command = command_at(tick.commands, sent_until)
        else:
            sent_until, real_command = tick.time, tick.commands.rows[-1]
        real_row = signal_row(tick.readings, real_command, tick.goals.latest)
        self._real.step(seconds, real_row, real_row)
        self._real.add_commands(sent_until, tick.commands)

        if state.shadow_error:
            self.retest(tick)
        else:
            self._advance_shadow(tick)
        if state.shadow_error:
            return
        # The twin is read when the robot is, or else a slow sensor would show as a gap.
        np.copyto(state.sampled, shadow.readings, where=tick.is_new | np.isnan(state.sampled))
        sim_command = shadow.command if self._shadow_runs_policy else real_command
        self._sim.step(seconds, signal_row(state.sampled, sim_command, tick.goals.latest), real_row)
        if self._shadow_runs_policy:
            self._sim.add_commands(sent_until, shadow.sent)

    def retest(self, tick: RobotTick) -> None:
        """Run a failed shadow twin again from the robot's state, without scoring it.

        That lets its finding end without waiting for another episode, which may never come.
        """
        state = self.state
        if not state.failure:
            return
        if state.is_running and tick.time - state.shadow.time <= MAX_RETEST_STEP * self._period:
            self._advance_shadow(tick)
        else:
            self._start_shadow(tick)

    def doubt(self, finding: Finding) -> None:
        """Report ``finding`` until the shadow twin has run well for ``RETEST_TIME``."""
        self.state.failure = finding
        self.state.retested = 0

    def metrics(self, ended_by: EndedBy, *, verdict: str, mode: str) -> dict[str, PairedMetric]:
        """End the episode, and pair each of the robot's metrics with the twin's.

        ``verdict`` is the operator's verdict of success or failure, and ``mode`` is the mode that
        cut the episode short. Either may be empty.
        """
        real = self._real_metrics(ended_by.ran_its_course, verdict, mode.lower())
        is_decided = bool(verdict or real.get("success"))
        if self._has_overtime(ended_by, is_decided=is_decided):
            self._play_overtime()
        sim = self._sim_metrics(ended_by.ran_its_course)
        if played := self._played:
            sim = self._played_metrics(played, ended_by, is_decided=is_decided)
        if self.agents:
            real |= self.agents.state.real.results()
            sim |= self.agents.state.sim.results()
        self.state.is_running = False
        self.state.sampled[:] = np.nan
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

    def _start_shadow(self, tick: RobotTick) -> None:
        comparison = self._comparison
        try:
            memory = comparison.memory_before(tick.time, tick.goals) if comparison else None
        except PolicyError:  # The policy check reports that. The twin starts with a fresh memory.
            memory = None
        self.shadow.start(tick.time, tick.estimate, tick.commands, tick.goals.latest, memory)
        self.state.is_running = True

    def _advance_shadow(self, tick: RobotTick) -> None:
        """Simulate the shadow twin up to this tick, and set ``shadow_error`` if it fails."""
        state, shadow = self.state, self.shadow
        before = state.shadow.time
        shadow.copy_load(tick.estimate)
        try:
            shadow.advance(tick.time, tick.commands, tick.goals, self._robot.voltage(tick.readings))
            if shadow.has_toppled(tick.readings):
                raise DivergedError("it lost its balance")
        except DivergedError as error:
            if self._shadow_runs_policy:
                self._fail(f"The shadow twin diverged: {error}", "twin_diverged")
            else:  # Commands replayed in open loop may well diverge, so this raises no alert.
                self._fail(f"on the robot's commands, with no policy, {error}")
        except PolicyError as error:
            self._fail(f"The policy {error}", "policy_error")
        else:
            if state.failure:
                state.retested += state.shadow.time - before
                if state.retested >= RETEST_TIME:
                    state.failure = None

    def _fail(self, text: str, rule: str = "") -> None:
        self.state.is_running = False
        self.state.shadow_error = self.state.shadow_error or text
        if rule:
            self.doubt(Finding(rule, "monitor", text))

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
        metrics = self._sim.results()
        # A twin that replays the robot's commands has no success of its own to report.
        if not self._shadow_runs_policy:
            metrics.pop("success", None)
            metrics.pop("time_to_complete", None)
        elif not ran_its_course:
            _drop_failure(metrics)
        return metrics

    def _played_metrics(
        self, played: EpisodePlayed, ended_by: EndedBy, *, is_decided: bool
    ) -> dict[str, float]:
        """Its metrics over the robot's time. It has ``OVERTIME`` to succeed, as on the tick."""
        elapsed = self.state.time - self.state.started_at
        metrics = played.metrics_at(elapsed / SECOND)
        if not ended_by.ran_its_course:
            _drop_failure(metrics)
        elif is_decided and not metrics.get("success"):
            later = played.metrics_at((elapsed + OVERTIME) / SECOND)
            metrics |= {
                name: later[name] for name in ("success", "time_to_complete") if name in later
            }
        return metrics

    def _has_overtime(self, ended_by: EndedBy, *, is_decided: bool) -> bool:
        """Whether the twin, which has not succeeded yet, was stopped for the robot's sake alone.

        ``is_decided`` says that the robot has succeeded, or that the operator has judged it.
        """
        if self.shadow_error or not (ended_by.ran_its_course and self._shadow_runs_policy):
            return False
        if self.state.sim.outcome.success_since is not None:
            return False
        end_rule, tick = self._task.rules["end"], self._last_tick
        if ended_by is EndedBy.RULE and end_rule and tick and not is_decided:
            row = signal_row(self.state.sampled, self.shadow.command, tick.goals.latest)
            return not end_rule(row)
        return is_decided

    def _play_overtime(self) -> None:
        """Run the shadow twin alone for up to ``OVERTIME``, scoring only whether it succeeds."""
        tick, shadow, outcome = self._last_tick, self.shadow, self._sim.outcome
        if tick is None:
            return
        time, voltage = self.state.time, self._robot.voltage(tick.readings)
        end = min(self.state.deadline, time + OVERTIME)
        with suppress(DivergedError, PolicyError):
            while outcome.is_pending and time < end:
                time += self._period
                shadow.advance(time, tick.commands, tick.goals, voltage)
                row = signal_row(shadow.readings, shadow.command, tick.goals.latest)
                outcome.step_success(self._period / SECOND, row)


def _agent_metrics(config: Config, robot: Robot) -> "AgentMetrics | None":
    if not config.agents:
        return None
    from gap_monitor.episodes import agent_metrics

    return agent_metrics.AgentMetrics(config, robot)


def _drop_failure(metrics: dict[str, float]) -> None:
    """Remove a ``success`` of 0, because a task that was cut short has not failed."""
    if not metrics.get("success"):
        metrics.pop("success", None)
