"""Running the policy on the measured state, beside the robot, and pairing the two commands.

If the robot runs the policy as it was trained, the same inputs give the same command. What makes
that hard to test is that the monitor sees only topics. It does not know which messages are steps of
the policy, which sample and goal each step read, or what the controller remembers. A guess that is
one sample off can change an action by more than a real fault does. So it works these out:

1. ``steps`` picks the policy's steps from the commands.
2. This module lists the samples and goals that each step may have seen, likeliest first.
3. ``follower`` keeps the controller's memory, and judges the step. It has ``search`` find the
   inputs that explain the command, unless ``published`` has them from the robot.
4. This module keeps the actions sent and expected as a *pair*, with the step's verdict.
5. ``findings`` names what separates the recent pairs, and ``explaining`` what lies deeper.
"""

import math
from collections import deque
from dataclasses import asdict, dataclass
from itertools import compress

import numpy as np

from gap_monitor.checks.policy.explaining.job import MAX_SCORED_STEPS, unscored_steps
from gap_monitor.checks.policy.explaining.rehearsal import SeenStep
from gap_monitor.checks.policy.follower import ControllerFollower, FollowerState
from gap_monitor.checks.policy.late_topics import LateTopics, LateTopicsState
from gap_monitor.checks.policy.published import PublishedObservation, PublishedObservationState
from gap_monitor.checks.policy.search import InputCandidates, StepFit
from gap_monitor.checks.policy.steps import PolicyStep, StepQueue, StepQueueState
from gap_monitor.checks.policy.verdicts import VERDICT_COLUMN, JudgedStep, StepVerdict
from gap_monitor.config.schema import Config
from gap_monitor.policy.contract import Policy
from gap_monitor.policy.kernels import GAIT_PHASE
from gap_monitor.signals.frame import Frame, Series
from gap_monitor.signals.goals import Goals
from gap_monitor.signals.kernels import filled_forward
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.time import MILLISECOND, nanoseconds
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats, Ints
from gap_monitor.utils.json_types import JsonObject
from gap_monitor.utils.state import ComponentState

#: How much older than its command the policy's sample may be, in ns. One control period is used if
#: that is longer. A longer time would cover slower controllers, and cost more inferences.
LOOK_BACK = 40 * MILLISECOND
#: How much newer than its command the sample may seem, in ns, if the two have different clocks.
LOOK_AHEAD = 10 * MILLISECOND
#: Samples on either side of a command that are tried, at most: LOOK_BACK at 1 kHz.
MAX_LAG = 40
#: The number of state samples that are kept, which is several times the span that is searched.
SAMPLE_COUNT = 256
#: The forgetting factor of ``lag_counts``, applied on each step. The counts span about 50 steps.
LAG_FORGETTING = 0.98
#: The initial ``lag_counts`` fall by this much for each sample of lag. So until some lag has
#: fitted, the samples nearest to the command are tried first.
LAG_PRIOR_SLOPE = 1e-3
#: The lag, in samples, at which the initial counts peak. It is just above zero so that, of two
#: equally near samples, the older is tried first.
LAG_PRIOR_PEAK = 0.1
#: If two steps are more than this many control periods apart, a step between them was lost. A lost
#: step makes a gap of 2 periods, less some jitter.
LOST_STEP_PERIODS = 1.75
#: The longest gap, in control periods, in which lost steps are filled in. Over a longer gap the
#: guess is no use.
MAX_BRIDGED_PERIODS = 4
#: Pairs are kept for this many s. A finding's cause is fitted over all of that time.
PAIR_SECONDS = 2
#: At least this many pairs are kept, which matters for a slow policy.
MIN_PAIRS = 20
#: If most of this many last steps are unclear, the policy reads samples that are not published.
UNCLEAR_STEPS = 25
#: The check is blind once its steps have gone unjudged for ``PATIENCE`` ns and ``PATIENCE_PERIODS``
#: control periods. A lost message costs less than that, unless the policy has a long history.
PATIENCE = 500 * MILLISECOND
PATIENCE_PERIODS = 4


@dataclass(frozen=True)
class CommandErrors:
    """Sent minus expected command, in the command's units. Sizes are None until there is a step."""

    steps: int
    rms: float | None
    max: float | None

    def to_json(self) -> JsonObject:
        return asdict(self)


@dataclass
class ComparisonState(ComponentState):
    samples: History  # State samples, with each signal's last value where a row has none.
    latest_sample: Floats  # (channels,); NaN for a signal that has had no value.
    steps: StepQueueState
    follower: FollowerState
    published: PublishedObservationState | None
    late_topics: LateTopicsState
    #: (2 * MAX_LAG + 1,): how often each lag has fitted lately, from MAX_LAG samples after the
    #: command to as many before it.
    lag_counts: Floats
    pairs: History  # See ``verdicts``.
    last_command: Floats  # The whole row of commands of the last step.
    missing_input: str | None  # Why the last step could not be judged.
    last_step_time: int | None = None  # None until the follower has started.
    unjudged_since: int | None = None  # The first step after the last that was kept as a pair.
    clock_skew: int = 0  # ns; see ``TopicActivity``. The search for samples is widened by it.


class PolicyComparison:
    """Runs the policy beside the robot, and keeps each step's sent and expected actions."""

    def __init__(self, config: Config, layout: Layout, policy: Policy) -> None:
        self.policy = policy
        self.period = nanoseconds(1 / config.rate)
        self.trained_gains = layout.trained_gains
        self.gain_columns = layout.columns("command", self.trained_gains)
        self.published = PublishedObservation(config, policy) if layout.observation else None
        self._steps = StepQueue(config, policy.columns, len(layout.command))
        self._follower = ControllerFollower(policy, _sensor_groups(config, layout))
        self._look_back = max(LOOK_BACK, self.period)
        self._patience = max(PATIENCE, PATIENCE_PERIODS * self.period)
        self._late_topics = LateTopics(config, layout, policy)
        self._missing_sensor = _missing_sensor(policy)

        lags = np.arange(-MAX_LAG, MAX_LAG + 1)
        pair_count = max(MIN_PAIRS, round(PAIR_SECONDS * config.rate))
        self.state = ComparisonState(
            samples=History(SAMPLE_COUNT, len(layout.state)),
            latest_sample=np.full(len(layout.state), np.nan),
            steps=self._steps.state,
            follower=self._follower.state,
            published=self.published.state if self.published else None,
            late_topics=self._late_topics.state,
            lag_counts=-LAG_PRIOR_SLOPE * np.abs(lags - LAG_PRIOR_PEAK),
            pairs=History(pair_count, 2 * len(policy.joints) + 2),
            last_command=np.full(len(layout.command), np.nan),
            missing_input=self._missing_sensor or "a command",
        )
        # These statistics affect no finding and describe this run alone. So they are not in
        # ``state``, and a replay starts them at zero.
        self._paired_steps = 0
        self._squared_errors = 0.0
        self._max_error = 0.0
        #: The last steps in a row that were not reproduced exactly. Only jobs read them, and a
        #: replay holds the jobs' results, so they are not in ``state`` either.
        self.inexact_steps: deque[SeenStep] = deque(
            maxlen=unscored_steps(policy) + MAX_SCORED_STEPS
        )

    @property
    def missing_input(self) -> str | None:
        """A description of what the check needs and does not have; None if nothing is missing."""
        if self.is_unclear:
            return "the very samples that the policy saw, or its observation topic"
        return self.state.missing_input

    @property
    def is_unclear(self) -> bool:
        """Whether steps are judged, but mostly differ by what an unpublished sample explains."""
        verdicts = self.state.pairs.rows[-UNCLEAR_STEPS:, VERDICT_COLUMN].tolist()
        unclear = verdicts.count(StepVerdict.UNCLEAR)
        return not self.state.missing_input and unclear > len(verdicts) / 2

    @property
    def joints_without_gains(self) -> list[str]:
        """The joints for which the last step has not shown what gains are sent."""
        is_unknown = np.isnan(self.state.last_command[self.gain_columns]).tolist()
        return [signal.rpartition("/")[0] for signal in compress(self.trained_gains, is_unknown)]

    def has_run_lately(self, time: int) -> bool:
        """Whether the policy has given an action on a recent step."""
        last = self.state.last_step_time
        return last is not None and time - last <= self._patience

    def command_errors(self) -> CommandErrors:
        if not self._paired_steps:
            return CommandErrors(steps=0, rms=None, max=None)
        rms = math.sqrt(self._squared_errors / self._paired_steps)
        return CommandErrors(self._paired_steps, rms, self._max_error)

    def reset(self) -> None:
        state = self.state
        state.samples.clear()
        state.pairs.clear()
        state.latest_sample[:] = np.nan
        state.last_command[:] = np.nan
        state.last_step_time = None
        state.unjudged_since = None
        self._steps.reset()
        if self.published:
            self.published.reset()

    def step(self, frame: Frame, goals: Goals) -> None:
        """Judge the commands whose samples have all arrived. Raises ``PolicyError``."""
        self._add_samples(frame.state)
        self._steps.extend(frame.command)
        if self.published:
            self.published.extend(frame.observation)
        self._late_topics.update(frame.topics.ages)
        if self._late_topics.in_doubt:
            self._follower.lose_track()  # The policy may well have samples that did not get here.
        skew = self.state.clock_skew = nanoseconds(frame.topics.clock_skew)
        for step in self._steps.take(frame.time - LOOK_AHEAD - max(skew, 0)):
            self._compare(step, goals)
            self.state.last_command[:] = step.command

    def memory_before(self, time: int, goals: Goals) -> Floats | None:
        """The memory of the robot's controller just before ``time``, if that is known.

        Steps that have not been judged yet are run on their likeliest sample.
        """
        if self.state.last_step_time is None:
            return None
        policy = self.policy
        memory = self.state.follower.memory.copy()
        for step in self._steps.pending(time - 1):
            sample, goal = self._likeliest_sample(step.time), goals.at(step.time)
            if step.is_new and not policy.missing_input(sample, goal):
                memory = policy.step(memory, sample, goal)
                memory[policy.slots.command] = step.command[policy.columns]
        return None if np.isnan(memory[policy.slots.history]).any() else memory

    def _add_samples(self, series: Series) -> None:
        """Append state samples, filling in each signal's last value where a row has none.

        When a signal gets its first value, all earlier samples are dropped: the policy cannot have
        run without that signal.
        """
        samples, latest = self.state.samples, self.state.latest_sample
        unread_before = np.isnan(latest).tobytes()
        times, rows = series.times, filled_forward(series.rows, latest)
        if np.isnan(latest).tobytes() != unread_before:
            samples.clear()
            is_complete = np.isnan(rows).sum(axis=1) == np.isnan(latest).sum()
            times, rows = times[is_complete], rows[is_complete]
        samples.extend(times, rows)

    def _span_around(self, time: int) -> tuple[int, int]:
        """The earliest and the latest time of an input to the command at ``time``."""
        skew = self.state.clock_skew
        return time - self._look_back + min(skew, 0), time + LOOK_AHEAD + max(skew, 0)

    def _candidate_rows(self, time: int) -> list[int]:
        """The samples that a command at ``time`` may have come from, likeliest first."""
        samples, current = self.state.samples, self.state.samples.index_at(time)
        earliest, latest = self._span_around(time)
        oldest = max(0, samples.index_at(earliest), current - MAX_LAG)
        newest = min(samples.index_at(latest), current + MAX_LAG)
        counts = self.state.lag_counts.data  # A memoryview is faster to index than an array.
        rows = range(oldest, max(oldest, newest) + 1)
        return sorted(rows, key=lambda row: -counts[MAX_LAG + current - row])

    def _likeliest_sample(self, time: int) -> Floats:
        sample: Floats = self.state.samples.rows[self._candidate_rows(time)[0]]
        return sample

    def _compare(self, step: PolicyStep, goals: Goals) -> None:
        state, follower, time = self.state, self._follower, step.time
        inputs = self.published.inputs_at(time) if self.published else None
        candidates, missing_input = self._candidates(time, goals)
        if inputs is None and missing_input is not None:
            state.missing_input = missing_input
            state.last_step_time = None
            return

        if state.last_step_time is None:
            follower.start(state.last_command)
            self.inexact_steps.clear()
        elif step.is_new and time - state.last_step_time > LOST_STEP_PERIODS * self.period:
            self._bridge_lost_steps(state.last_step_time, time, candidates.goals[0])
            self.inexact_steps.clear()

        sent = step.command[self.policy.columns]
        judged = self._judge(time, sent, candidates, inputs)
        self._keep_pair(time, judged)
        if judged.are_inputs_known and inputs is None:
            self._late_topics.note_known_inputs()
        if step.is_new:
            self._keep_if_inexact(time, sent, candidates, judged.fit)
            follower.advance(sent, judged, candidates.states[judged.fit.choice.row], inputs)
            self._count_lag(time, judged)
            state.last_step_time = time

    def _keep_if_inexact(
        self, time: int, sent: Floats, candidates: InputCandidates, fit: StepFit
    ) -> None:
        if fit.is_exact:
            self.inexact_steps.clear()
            return
        first = min(candidates.rows)
        samples = candidates.states[first : max(candidates.rows) + 1].copy()
        current = max(0, self.state.samples.index_at(time) - first)
        phase = float(self.state.follower.memory[GAIT_PHASE]) + fit.choice.phase
        goal = candidates.goals[fit.choice.goal].copy()
        self.inexact_steps.append(SeenStep(sent.copy(), samples, current, goal, phase))

    def _candidates(self, time: int, goals: Goals) -> tuple[InputCandidates, str | None]:
        """The samples and goals that a step may have seen, and a description of any missing input.

        The description is None if the candidates make a complete observation.
        """
        samples, rows = self.state.samples.rows, self._candidate_rows(time)
        options = goals.candidates(time, *self._span_around(time))
        missing = [self.policy.missing_input(samples[rows[0]], goal) for goal in options]
        complete = [goal for goal, needs in zip(options, missing, strict=True) if not needs]
        if complete:
            return InputCandidates(samples, rows, complete), self._missing_sensor
        return InputCandidates(samples, rows, options), self._missing_sensor or missing[0]

    def _judge(
        self, time: int, sent: Floats, candidates: InputCandidates, inputs: list[Floats] | None
    ) -> JudgedStep:
        follower = self._follower
        if not self.published or inputs is None:
            return follower.judge(sent, candidates)
        choice, memory = self.published.compare(
            time, inputs, follower.state.memory, candidates, is_memory_sure=follower.is_sure
        )
        return follower.judge_published(sent, inputs, choice, memory, candidates.states[choice.row])

    def _bridge_lost_steps(self, last_time: int, time: int, goal: Floats) -> None:
        """Advance the memory through the steps whose commands seem lost, on guessed inputs."""
        memory = self.state.follower.memory
        periods = round((time - last_time) / self.period)
        if periods <= MAX_BRIDGED_PERIODS and not self._missing_sensor:
            for lost in range(1, periods):
                sample = self._likeliest_sample(last_time + (time - last_time) * lost // periods)
                if not self.policy.missing_input(sample, goal):
                    memory[:] = self.policy.step(memory, sample, goal)
        self._follower.lose_track()

    def _count_lag(self, time: int, judged: JudgedStep) -> None:
        counts = self.state.lag_counts
        counts *= LAG_FORGETTING
        if judged.is_sample_likely:
            lag = self.state.samples.index_at(time) - judged.fit.choice.row
            counts[MAX_LAG + min(max(lag, -MAX_LAG), MAX_LAG)] += 1

    def _note_unjudged(self, time: int) -> None:
        state, late = self.state, self._late_topics.in_doubt
        if state.unjudged_since is None:
            state.unjudged_since = time
        if time - state.unjudged_since <= self._patience:
            return
        if late:
            state.missing_input = f"recent messages on {', '.join(late)}"
        elif state.follower.settling_steps:
            state.missing_input = "time for the recurrent state to forget its start"
        else:
            state.missing_input = "a stretch of steps in which no message is lost"

    def _keep_pair(self, time: int, judged: JudgedStep) -> None:
        """Store the step's sent and expected actions, and add its error to the statistics.

        While the follower's memory is a guess, only an exact match is stored, since no other result
        says anything about the robot.
        """
        state, policy, fit = self.state, self.policy, judged.fit
        if not (self._follower.is_sure or (fit.is_exact and judged.verdict is StepVerdict.MATCH)):
            self._note_unjudged(time)
            return
        expected = fit.memory[policy.slots.action]
        slip = math.remainder(fit.choice.phase, math.tau)
        last_columns = np.array([float(judged.verdict), slip])
        state.pairs.append_joined(time, expected + fit.error, expected, last_columns)
        state.missing_input = state.unjudged_since = None

        errors = (fit.error * policy.gain).tolist()
        self._paired_steps += 1
        self._squared_errors += math.hypot(*errors) ** 2 / len(errors)
        self._max_error = max(self._max_error, max(errors), -min(errors))


def _missing_sensor(policy: Policy) -> str | None:
    """Describe what the monitor lacks to make the observation; None if it lacks nothing."""
    if policy.sees_agents:  # The controller's tracker is not the monitor's.
        return "an observation topic, for the agents as the controller saw them"
    unmeasured = policy.settings.terms_of("unmeasured")
    return f"a sensor for {unmeasured[0].name or unmeasured[0].term}" if unmeasured else None


def _sensor_groups(config: Config, layout: Layout) -> list[Ints]:
    """The columns of each state topic after the first. The policy may see one a sample late."""
    groups = []
    for source in config.state[1:]:
        prefixes = [name for name in config.entries(source) if name.startswith("base/")]
        prefixes += [f"{joint}/" for joint in source.joints or ()]
        signals = [signal for signal in layout.state if signal.startswith(tuple(prefixes))]
        if signals:
            groups.append(layout.columns("state", signals))
    return groups
