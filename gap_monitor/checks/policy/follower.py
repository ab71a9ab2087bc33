"""Following the robot's controller from step to step, with only its commands to go by."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gap_monitor.checks.policy.search import EXACT, SHIFTS, Fit, Search
from gap_monitor.policy.contract import Policy
from gap_monitor.policy.kernels import STEPS
from gap_monitor.utils.jit import Floats, Ints
from gap_monitor.utils.state import Stateful

#: While nothing fits, all samples are tried on only one step in this many.
THOROUGH = 10
#: Steps in a row that show a recurrent state to have forgotten its start, or an action garbled.
PROOF = 5
#: Exact fits in a row which show that the state topics carry the samples that the policy sees.
PUBLISHED = 50
#: Otherwise an error must be this many times the change from one sample to the next.
CLEARLY = 1.5
MANY = 6
#: A shift whose fading count is below this has not fitted for some 50 steps.
SELDOM = 0.08
#: A step's verdict. An UNCLEAR mismatch is no more than an unpublished sample would explain; a
#: PINNED one is on a step whose inputs were found all the same.
MATCH, UNCLEAR, MISMATCH, PINNED = range(4)


class Candidates(NamedTuple):
    """What the policy may have seen on one step. Rows and goals are most likely first."""

    states: Floats
    rows: list[int]
    goals: list[Floats]


class Follower(Stateful):
    """Keeps the controller's memory. Just after a start or a lost command, that is a guess."""

    MEMORY = (
        *("memory", "_own_action", "_rival_hidden", "_garbled", "_shifts"),
        *("_doubt", "unsettled", "_misses", "_pins", "_proofs"),
    )

    def __init__(self, policy: Policy, groups: Sequence[Ints]) -> None:
        self._policy, self._groups = policy, groups
        self.memory = policy.fresh()
        #: The follower's own last action. The memory's comes from the command that was sent.
        self._own_action = self.memory[policy.action].copy()
        #: Another recurrent state. Once it gives the same actions, the start no longer matters.
        self._rival_hidden = self.memory[policy.hidden].copy()
        self._garbled = np.zeros(len(policy.joints), bool)
        self._found = False  # Whether this step's inputs are known.
        self.trusts = False  # Whether its sample is at least likely.
        self._shifts = np.zeros((len(groups), len(SHIFTS)))  # How often each has fitted lately.
        self._doubt = self.unsettled = self._misses = self._pins = self._proofs = 0

    @property
    def is_sure(self) -> bool:
        return not (self._doubt or self.unsettled)

    def start(self, last_command: Floats) -> None:
        """As a controller that has just started would. If it has not, its commands will tell."""
        self.memory[:] = self._policy.fresh(last_command)
        self._own_action[:] = self._misses = self._pins = 0
        self.lose_track()

    def lose_track(self) -> None:
        hidden = self.memory[self._policy.hidden]
        self._doubt, self._proofs = self._policy.observer.depth + 2, 0
        self.unsettled = PROOF * bool(len(hidden))
        self._rival_hidden[:] = hidden + 0.5 * np.cos(np.arange(len(hidden)) ** 2)

    def search(self, sent: Floats, given: Candidates) -> tuple[Fit, int]:
        """The best fit, and the verdict on it."""
        policy, memory = self._policy, self.memory
        if policy.settings.relative_to == "command" and np.isnan(memory[policy.command]).any():
            memory[policy.command] = sent
        thorough = self._misses < THOROUGH or self._misses % THOROUGH == 0
        phase_known = not (thorough and (self._doubt or self._misses > 1))
        shifts = self._usual_shifts()
        excused = self._garbled if self._pins > PROOF and self._pins % PROOF else None

        def search_from(start: Floats) -> Search:
            own = Search(policy, start, sent, given.states, self._groups, given.goals, excused)
            own.run(given.rows if thorough else given.rows[:4], shifts, phase_known=phase_known)
            return own

        searches = [chosen := search_from(memory)]
        if not (chosen.best.exact or chosen.is_pinned(chosen.best)) and self._has_drifted():
            # If the robot garbles actions on their way out, only this last action is right.
            own = memory.copy()
            own[policy.action] = self._own_action
            searches.append(other := search_from(own))
            if other.best.exact or chosen.best.largest > policy.tolerance:
                chosen = other
        fit = chosen.best
        self._found = fit.exact or chosen.is_pinned(fit)
        # Among few actions the nearest fit may be chance, and the usual sample the better guess.
        stands_out = len(sent) >= MANY and (self._doubt or fit.score < 0.7 * chosen.first.score)
        self.trusts = bool(self._found or stands_out or fit.largest <= policy.tolerance)
        if self.trusts:
            self._shifts *= 0.95
            for group, shift in enumerate(fit.choice.shifts):
                if shift in SHIFTS:
                    self._shifts[group, SHIFTS.index(shift)] += 1
        else:
            fit = fit if fit.choice.phase else chosen.first
        if self._proofs < PUBLISHED:
            due = self._found and memory[STEPS] % PROOF == 0
            proves = due and chosen.change_nearby(fit.choice) > policy.tolerance
            self._proofs = (self._proofs + PROOF * bool(proves)) * self._found
        if fit.largest <= policy.tolerance:
            return fit, MATCH
        if self._found or self._proofs >= PUBLISHED:
            return fit, PINNED if self._found else MISMATCH
        error = min(float(np.linalg.norm(own.fit(fit.choice).error)) for own in searches)
        return fit, MISMATCH if error > CLEARLY * chosen.change_nearby(fit.choice) else UNCLEAR

    def _usual_shifts(self) -> list[tuple[int, ...]]:
        """Each group's commonest, and then the same with one group's other recent one."""
        counts = self._shifts.tolist()
        usual = tuple([SHIFTS[own.index(max(own))] for own in counts])
        return [usual] + [
            (*usual[:group], shift, *usual[group + 1 :])
            for group, own in enumerate(counts)
            for shift, count in zip(SHIFTS, own, strict=True)
            if count > SELDOM and shift != usual[group]
        ]

    def _has_drifted(self) -> bool:
        apart = np.abs(self._own_action - self.memory[self._policy.action]).max()
        return bool(apart > EXACT * self._policy.tolerance)

    def given(
        self, sent: Floats, observed: Fit, state: Floats, inputs: list[Floats]
    ) -> tuple[Fit, int]:
        """The same, for a step whose inputs the robot has published."""
        policy = self._policy
        policy.act(observed.memory, state, inputs)
        error = (sent - observed.memory[policy.command]) / policy.gain
        largest = float(np.abs(error).max())
        self._found = self.trusts = True
        fit = observed._replace(
            error=error, largest=largest, exact=largest < EXACT * policy.tolerance
        )
        return fit, MATCH if largest <= policy.tolerance else PINNED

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
        seen = fit.error * memory[policy.free]
        if self._found and fit.largest < EXACT * policy.tolerance:
            self._garbled.fill(False)
        elif self._found:
            self._garbled[:] = np.abs(fit.error) >= EXACT * policy.tolerance
            seen[self._garbled] = 0.0
        memory[policy.action] += seen
        if self._doubt and not self._found:
            self._own_action[:] = memory[policy.action]
        memory[policy.command] = sent
        self._misses = 0 if self._found else self._misses + 1
        self._pins = self._pins + 1 if self._found and not fit.exact else 0
        self._doubt = max(0, self._doubt - 1)
