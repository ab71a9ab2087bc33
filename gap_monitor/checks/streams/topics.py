"""The check of each topic's rate and number of publishers."""

import math
from dataclasses import dataclass
from itertools import chain

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import Check, CheckInput, CheckResult, Coverage
from gap_monitor.config.modes import CheckGroup
from gap_monitor.config.schema import Config
from gap_monitor.signals.rates import MAX_WINDOW
from gap_monitor.signals.time import SECOND
from gap_monitor.utils.jit import Ints
from gap_monitor.utils.state import ComponentState

#: A measured rate is wrong if it is above or below the declared rate by more than this factor. That
#: is well beyond a window's counting error.
RATE_TOLERANCE = 1.3
#: With fewer messages than this in the longest window, counting cannot judge a topic's rate.
MIN_MESSAGES = 8
#: How long, in ns, an extra publisher must be listed before that alone is reported. DDS keeps
#: listing a killed publisher for 20 s, so until then only extra messages prove a second one.
DDS_LEASE = 25 * SECOND


@dataclass
class TopicCheckState(ComponentState):
    last_within_limit: Ints  # When each source last had no more publishers than allowed, in ns.


class TopicCheck(Check):
    """Finds topics that run at another rate than declared, and second publishers of commands."""

    name = "topics"
    group = CheckGroup.STREAM
    state: TopicCheckState

    def __init__(self, config: Config) -> None:
        self._sources = sources = config.sources
        # A policy may run at a wrong rate behind a steady topic, which only its own check sees.
        modes = [mode.check_groups(name) for name, mode in config.modes.items()]
        is_policy_checked = config.policy and (not modes or CheckGroup.POLICY in chain(*modes))
        self._scopes = [Scope.STREAM] if is_policy_checked else [Scope.STREAM, Scope.CONTROL_RATE]
        # Only command topics have a limit on their publishers, or commands that expire.
        self._max_publishers = [getattr(source, "max_publishers", None) for source in sources]
        self._may_pause = [bool(getattr(source, "expires", None)) for source in sources]
        self._is_countable = [(source.rate or 0) * MAX_WINDOW >= MIN_MESSAGES for source in sources]
        self.state = TopicCheckState(np.zeros(len(sources), np.int64))
        self._all_well = CheckResult([], Coverage.of(*self._scopes))
        self._sound_figures = b""  # The rates and the counts of publishers that last gave that.

    def step(self, inputs: CheckInput) -> CheckResult:
        figures = inputs.rates.tobytes() + inputs.frame.topics.publishers.tobytes()
        if figures == self._sound_figures:  # They change only from one window to the next.
            self.state.last_within_limit.fill(inputs.frame.time)
            return self._all_well
        result = self._judge(inputs)
        is_sound = result == self._all_well and inputs.rates[self._is_countable].all()
        self._sound_figures = figures if is_sound else b""
        return result

    def _judge(self, inputs: CheckInput) -> CheckResult:
        time, topics = inputs.frame.time, inputs.frame.topics
        findings, untested = [], []
        measured = zip(inputs.rates.tolist(), topics.publishers.tolist(), strict=True)
        for i, (rate, publishers) in enumerate(measured):
            source, limit = self._sources[i], self._max_publishers[i]
            is_command = source.GROUP == "command"
            rule = "control_rate" if is_command else "state_rate"
            ratio = self._rate_ratio(i, rate)
            # Until a window has been counted, the graph may not list every publisher either.
            is_counted = not math.isnan(rate)
            is_silent = rate == 0 and topics.ages[i] != 0
            if self._is_countable[i] and (is_silent or not is_counted):
                untested.append((rule, source.topic))
            if limit and (publishers > limit or not is_counted):
                untested.append(("second_commander", source.topic))
            if not limit or publishers <= limit:
                self.state.last_within_limit[i] = time
            elif ratio > RATE_TOLERANCE or time - self.state.last_within_limit[i] > DDS_LEASE:
                text = f"{source.topic} has {publishers} publishers"
                findings.append(Finding("second_commander", source.topic, text, publishers))
                continue
            # State that comes faster than declared does no harm; commands that do are a gap.
            if ratio < 1 / RATE_TOLERANCE or (is_command and ratio > RATE_TOLERANCE):
                text = f"{source.topic} runs at {rate:.3g} Hz, not {source.rate:g}"
                findings.append(Finding(rule, source.topic, text, rate, "Hz"))
        return CheckResult(findings, Coverage.of(*self._scopes, untested=untested))

    def _rate_ratio(self, source: int, rate: float) -> float:
        """The measured rate divided by the declared rate; 1 where the rate cannot be judged."""
        declared = self._sources[source].rate
        if not (declared and rate > 0 and self._is_countable[source]):
            return 1.0
        return max(rate / declared, 1.0) if self._may_pause[source] else rate / declared
