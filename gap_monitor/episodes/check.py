"""The shadow twin check: advancing the open episode on the robot and in the shadow twin."""

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.rules import ALL_RULES
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import Check, CheckInput, CheckResult, Coverage
from gap_monitor.checks.results import EpisodePlayed, SwarmCompared
from gap_monitor.config.modes import CheckGroup
from gap_monitor.episodes.tracker import EpisodeTracker, TrackerState
from gap_monitor.signals.frame import JobResult
from gap_monitor.signals.requests import Request, RestoreAlerts

#: This check's real output is the record of each episode. Its only finding is a failed shadow twin,
#: which it reports until that has run well again. The step twin covers the scope of a divergence.
_COVERAGE = Coverage.of(Scope.POLICY_RUNS)
#: The start of the message by which a divergence of the shadow twin is told from the step twin's.
_SHADOW = "The shadow twin"


class ShadowTwinCheck(Check):
    name = "shadow_twin"
    group = CheckGroup.EPISODES
    state: TrackerState

    def __init__(self, episodes: EpisodeTracker, *, has_commands: bool) -> None:
        self._episodes, self._has_commands = episodes, has_commands
        self.state = episodes.state

    def step(self, inputs: CheckInput) -> CheckResult:
        episodes, frame = self._episodes, inputs.frame
        # An episode can start only on a tick with a prediction from the step twin, which confirms
        # the start state. Once open, the episode can continue without one.
        can_continue = episodes.is_open and len(inputs.commands) > 0
        can_step = inputs.twin.prediction or can_continue or not self._has_commands
        if can_step and not (frame.jumped or inputs.degraded):
            episodes.step(inputs)
        failure = self.state.pairing.failure
        return CheckResult([failure] if failure else (), _COVERAGE)

    def receive(self, time: int, event: JobResult | Request) -> None:
        if isinstance(event, EpisodePlayed):
            self._episodes.pairing.take_played(event)
        if isinstance(event, SwarmCompared) and (agents := self._episodes.pairing.agents):
            agents.take(event)
        for alert in event.alerts if isinstance(event, RestoreAlerts) else ():
            if alert.rule == "twin_diverged" and alert.message.startswith(_SHADOW):
                text = alert.message.removesuffix(f". {ALL_RULES[alert.rule].remedy}")
                self._episodes.pairing.doubt(Finding(alert.rule, alert.where, text))
