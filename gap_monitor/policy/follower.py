"""Following the robot's controller from step to step, with only its commands to go by."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gap_monitor.core.jit import Floats, Ints
from gap_monitor.core.snapshot import Stateful
from gap_monitor.policy.contract import Policy
from gap_monitor.policy.search import EXACT, Fit, Search

#: While nothing fits, all samples are tried on only one step in this many.
THOROUGH = 10
#: Steps in a row that settle a question.
PROOF = 5


class Candidates(NamedTuple):
    """What the policy may have seen on one step. Rows and goals are most likely first."""

    states: Floats
    rows: list[int]
    goals: list[Floats]


class Follower(Stateful):
    """Keeps the controller's memory. Just after a start or a lost command, that is a guess."""

    MEMORY = (
        *("memory", "_own_action", "_rival_hidden", "_excused"),
        *("_doubt", "unsettled", "_misses", "_proofs"),
    )

    def __init__(self, policy: Policy, groups: Sequence[Ints]) -> None:
        self._policy, self._groups = policy, groups
        self.memory = policy.fresh()
        #: The follower's own last action. The memory's comes from the command that was sent.
        self._own_action = self.memory[policy.action].copy()
        #: Another recurrent state. Once it gives the same actions, the start no longer matters.
        self._rival_hidden = self.memory[policy.hidden].copy()
        self._excused = np.zeros(len(policy.joints), bool)
        self._doubt = self.unsettled = self._misses = self._proofs = 0

    @property
    def is_sure(self) -> bool:
        return not (self._doubt or self.unsettled)

    def start(self, last_command: Floats) -> None:
        """As a controller that has just started would. If it has not, its commands will tell."""
        self.memory[:] = self._policy.fresh(last_command)
        self._own_action[:] = self._excused[:] = self._misses = 0
        self.lose_track()

    def lose_track(self) -> None:
        hidden = self.memory[self._policy.hidden]
        self._doubt = self._policy.observer.depth + 2
        self.unsettled = PROOF * bool(len(hidden))
        self._rival_hidden[:] = hidden + 0.5 * np.cos(np.arange(len(hidden)) ** 2)

    def search(self, sent: Floats, given: Candidates) -> tuple[Fit, bool]:
        """The best fit, and whether its error is more than an unpublished sample would explain."""
        policy, memory = self._policy, self.memory
        if np.isnan(memory[policy.command]).any() and policy.settings.relative_to == "command":
            memory[policy.command] = sent
        thorough = self._misses < THOROUGH or self._misses % THOROUGH == 0
        phase_known = not (thorough and (self._doubt or self._misses > 1))

        def search_from(start: Floats) -> Search:
            own = Search(
                policy, start, sent, given.states, self._groups, given.goals, self._excused
            )
            own.run(given.rows if thorough else given.rows[:3], phase_known=phase_known)
            return own

        searches = [search_from(memory)]
        drift = np.abs(self._own_action - memory[policy.action]).max() / policy.tolerance
        if not searches[0].best.exact and drift > EXACT:
            # If the robot garbles actions on their way out, only this last action is right.
            own = memory.copy()
            own[policy.action] = self._own_action
            searches.append(search_from(own))
        near = np.abs(searches[0].best.error).max() <= policy.tolerance
        chosen = searches[0] if near and not searches[-1].best.exact else searches[-1]
        # Where nothing fits, the nearest is only chance, and the usual sample is the better guess.
        stands_out = chosen.best.exact or chosen.best.score < 0.7 * chosen.first.score
        fit = chosen.best if stands_out else chosen.first
        if self._proofs >= PROOF:
            return fit, True
        if fit.exact:
            self._proofs += chosen.change_nearby(fit.choice) > policy.tolerance
            return fit, True
        errors = [float(np.linalg.norm(own.fit(fit.choice).error)) for own in searches]
        return fit, min(errors) > chosen.change_nearby(fit.choice)

    def given(self, sent: Floats, observed: Fit, state: Floats, inputs: list[Floats]) -> Fit:
        """The fit of a step whose inputs the robot has published."""
        policy = self._policy
        policy.act(observed.memory, state, inputs)
        error = (sent - observed.memory[policy.command]) / policy.gain
        exact = np.abs(error[~self._excused]).max() < EXACT * policy.tolerance
        return observed._replace(error=error, exact=bool(exact))

    def advance(self, sent: Floats, fit: Fit, state: Floats, inputs: list[Floats] | None) -> None:
        policy, memory = self._policy, self.memory
        if self.unsettled:
            rival = fit.memory.copy()
            rival[policy.hidden] = self._rival_hidden
            policy.act(rival, state, inputs)
            self._rival_hidden[:] = rival[policy.hidden]
            apart = np.abs(rival - fit.memory)[policy.action].max() / policy.tolerance
            self.unsettled = self.unsettled - 1 if fit.exact or apart < EXACT else PROOF
        memory[:] = fit.memory
        self._own_action[:] = memory[policy.action]
        close = np.abs(fit.error) < EXACT * policy.tolerance
        locked = 2 * close.sum() >= len(close)
        self._excused[:] = ~close & locked
        if locked or not fit.exact:
            memory[policy.action] += fit.error * memory[policy.free] * ~self._excused
        if self._doubt and not (locked or fit.exact):
            self._own_action[:] = memory[policy.action]
        memory[policy.command] = sent
        self._misses = 0 if fit.exact else self._misses + 1
        self._doubt = max(0, self._doubt - 1)
