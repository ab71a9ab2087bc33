"""The shadow twin check: advancing the open episode on the robot and in the shadow twin."""

from gap_monitor.checks.base import Check, CheckInput, CheckResult, Coverage
from gap_monitor.config.modes import CheckGroup
from gap_monitor.episodes.tracker import EpisodeTracker, TrackerState

#: This check covers no scope, because its real output is the record of each episode. Its only
#: finding is a failed shadow twin. That alert belongs to the scope of the step twin, which runs
#: whenever this check does.
_COVERAGE = Coverage.of()
_DEGRADED = CheckResult((), Coverage.of())


class ShadowTwinCheck(Check):
    name = "shadow_twin"
    group = CheckGroup.EPISODES
    state: TrackerState

    def __init__(self, episodes: EpisodeTracker) -> None:
        self._episodes = episodes
        self.state = episodes.state

    def step(self, inputs: CheckInput) -> CheckResult:
        if inputs.degraded:
            return _DEGRADED
        episodes, frame = self._episodes, inputs.frame
        # An episode can start only on a tick with a prediction from the step twin, which confirms
        # the start state. Once open, the episode can continue without one.
        can_continue = episodes.is_open and len(inputs.commands) > 0
        if not frame.jumped and (inputs.twin.prediction or can_continue):
            episodes.step(
                frame, inputs.readings, inputs.twin.estimate, inputs.commands, inputs.goals
            )
        failure = self.state.pairing.failure
        return CheckResult([failure] if failure else (), _COVERAGE)
