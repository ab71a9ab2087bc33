"""Following the robot's controller from step to step, with only its commands to go by.

A policy's command depends on the controller's memory: its last action, its history of observations,
its gait's phase and any recurrent state. None of that is published, and the monitor may start in
mid-run or lose a command. So the follower keeps a memory of its own. On each step it has ``search``
find the inputs that explain the command, gives a verdict, and advances its memory on those inputs.

Three things keep that memory close to the controller's:

- The last action is corrected by the command that was really sent, so an error does not build up.
  If the robot garbles an action on its way out, its policy never sees that, and the follower goes
  on with the uncorrected one.
- After a start or a loss the history is a guess, until enough steps have pushed the guess out.
- Recurrent state cannot be read off the commands. It is run from two different starts, and trusted
  once they give the same actions or the command is reproduced exactly.

A command that no published sample explains is not always wrong: the controller may read its sensors
faster than it publishes them. Such a step counts as a mismatch only if the error is well beyond the
change from one sample to the next, or if earlier steps have shown that the samples are published.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gap_monitor.checks.policy.search import (
    EXACT,
    LIKELY_SAMPLES,
    SHIFTS,
    InputCandidates,
    InputChoice,
    InputSearch,
    StepFit,
    with_shift,
)
from gap_monitor.checks.policy.verdicts import JudgedStep, StepVerdict
from gap_monitor.policy.contract import Policy
from gap_monitor.policy.kernels import STEP_COUNT
from gap_monitor.utils.jit import Flags, Floats, Ints
from gap_monitor.utils.state import ComponentState

#: The inferences that full searches may take beyond ``LIKELY_SAMPLES``: so many for each step, and
#: so many at once, which is about ten searches that fail. Past that, a step gets only a quick
#: search. That bounds the CPU time that a broken contract costs.
INFERENCES_PER_STEP = 3
MAX_INFERENCE_DEBT = 1200
#: Steps beyond the history's depth for which the memory is a guess: the first actions are computed
#: from a guessed last action, and enter the history themselves.
EXTRA_GUESSED_STEPS = 2
#: The recurrent state is trusted once this many steps in a row show that it no longer depends on
#: its initial value. A single step could be chance.
SETTLING_STEPS = 5
#: How far the second recurrent state starts from the first. Such states mostly lie within -1 to 1.
HIDDEN_PERTURBATION = 0.5
#: After this many pinned steps in a row, the same actions are assumed to stay garbled, and the
#: search stops early. One step in this many is still searched in full, in case that assumption is
#: wrong.
GARBLED_STEPS = 5
#: This many steps of evidence (see ``_gather_evidence``), with no unknown inputs between them, show
#: that the state topics carry the very samples that the policy sees. That is a second at 50 Hz.
PUBLISHED_EVIDENCE = 50
#: The evidence costs two more inferences, so one step in this many is tested and counts for all.
EVIDENCE_INTERVAL = 5
#: Without ``PUBLISHED_EVIDENCE``, an error is a mismatch only if it is this many times the action's
#: change from one sample to the next. An unpublished sample lies between two published ones, so it
#: could explain a ratio of about 1.
MISMATCH_RATIO = 1.5
#: A best fit that is neither exact nor pinned is trusted only if the policy has at least this many
#: actions. With fewer it may be chance, and the sample at the usual lag is the better guess.
MIN_ACTIONS_FOR_NEAREST = 6
#: With enough actions, such a fit is taken if its score is below this share of the score of the
#: sample at the usual lag.
NEAREST_SCORE_RATIO = 0.7
#: The forgetting factor of ``shift_counts``, applied on each step. The counts span about 20 steps.
SHIFT_FORGETTING = 0.95
#: A shift whose count is below this has not fitted for some 50 steps, and is not tried early.
MIN_SHIFT_COUNT = 0.08


@dataclass
class FollowerState(ComponentState):
    memory: Floats  # The best estimate of the controller's memory.
    uncorrected_action: Floats  # (actions,): the last action as computed, not as sent.
    perturbed_hidden: Floats  # The recurrent state that was run from a perturbed start.
    garbled: Flags  # (actions,): the actions that were wrong on the last step with known inputs.
    shift_counts: Floats  # (sensor groups, SHIFTS): how often each has fitted lately.
    guessed_steps: int = 0  # Steps left until the history holds no guessed row.
    settling_steps: int = 0  # Steps left until the recurrent state has forgotten its start.
    unknown_streak: int = 0  # Steps in a row whose inputs were not found.
    pinned_streak: int = 0  # Steps in a row whose inputs were found, but did not fit exactly.
    inference_debt: int = 0  # See INFERENCES_PER_STEP.
    published_evidence: int = 0  # Steps; see PUBLISHED_EVIDENCE.


class ControllerFollower:
    """Estimates the memory of the robot's controller, and judges each of its commands.

    For each step, call ``judge`` or ``judge_published``, and then ``advance`` if the step is new.

    ``sent`` is always the command that was sent, (actions,), in the policy's order.
    """

    def __init__(self, policy: Policy, sensor_groups: Sequence[Ints]) -> None:
        self._policy = policy
        self._sensor_groups = sensor_groups
        memory = policy.initial_memory()
        self.state = FollowerState(
            memory=memory,
            uncorrected_action=memory[policy.slots.action].copy(),
            perturbed_hidden=memory[policy.slots.hidden].copy(),
            garbled=np.zeros(len(policy.joints), bool),
            shift_counts=np.zeros((len(sensor_groups), len(SHIFTS))),
        )

    @property
    def is_sure(self) -> bool:
        """Whether the memory is no longer a guess."""
        return not (self.state.guessed_steps or self.state.settling_steps)

    def start(self, last_command: Floats) -> None:
        """Reset the memory to that of a controller that has just started.

        This is a guess. If it is wrong, the controller's commands will show that.
        """
        state = self.state
        state.memory[:] = self._policy.initial_memory(last_command)
        state.uncorrected_action[:] = 0.0
        state.unknown_streak = 0
        state.pinned_streak = 0
        self.lose_track()

    def lose_track(self) -> None:
        """Treat the memory as a guess: the controller may have had inputs that were not seen."""
        state = self.state
        hidden = state.memory[self._policy.slots.hidden]
        state.guessed_steps = self._policy.observation.depth + EXTRA_GUESSED_STEPS
        state.published_evidence = 0
        state.settling_steps = SETTLING_STEPS if len(hidden) else 0
        irregular = np.cos(np.arange(len(hidden)) ** 2)  # Not random, so that replays agree.
        state.perturbed_hidden[:] = hidden + HIDDEN_PERTURBATION * irregular

    def judge(self, sent: Floats, candidates: InputCandidates) -> JudgedStep:
        """Search for the inputs behind a command. Raises ``PolicyError``."""
        policy, memory = self._policy, self.state.memory
        is_relative = policy.settings.relative_to == "command"
        if is_relative and np.isnan(memory[policy.slots.command]).any():
            memory[policy.slots.command] = sent

        search, all_searches = self._search(sent, candidates)
        fit = search.best
        is_known = fit.is_exact or search.is_pinned(fit)
        is_likely = is_known or fit.max_error <= policy.tolerance or self._stands_out(search)
        if is_likely:
            self._count_shifts(fit.choice)
        elif not fit.choice.phase:  # A fitted phase is kept, or the gait would never be found.
            fit = search.first
        self._gather_evidence(search, fit.choice, are_inputs_known=is_known)

        if fit.max_error <= policy.tolerance:
            verdict = StepVerdict.MATCH
        elif is_known:
            verdict = StepVerdict.PINNED
        elif self._rules_out_unpublished_sample(fit.choice, search, all_searches):
            verdict = StepVerdict.MISMATCH
        else:
            verdict = StepVerdict.UNCLEAR
        return JudgedStep(fit, verdict, is_known, is_likely)

    def judge_published(
        self,
        sent: Floats,
        inputs: list[Floats],
        choice: InputChoice,
        memory: Floats,
        sample: Floats,
    ) -> JudgedStep:
        """Judge a command on the network's ``inputs``, which the robot has published.

        ``memory`` is what ``Policy.observe`` made of ``choice``, whose state is ``sample``. The
        step is completed in it.
        """
        policy = self._policy
        policy.act(memory, sample, inputs)
        error = (sent - memory[policy.slots.command]) / policy.gain
        max_error = float(np.abs(error).max())
        is_exact = max_error < EXACT * policy.tolerance
        fit = StepFit(choice, memory, error, max_error, score=0.0, is_exact=is_exact)
        verdict = StepVerdict.MATCH if max_error <= policy.tolerance else StepVerdict.PINNED
        return JudgedStep(fit, verdict, are_inputs_known=True, is_sample_likely=True)

    def advance(
        self, sent: Floats, step: JudgedStep, sample: Floats, inputs: list[Floats] | None
    ) -> None:
        """Adopt the judged step's memory, corrected by the command that was sent.

        ``inputs`` are the network inputs that the robot published, if any.
        """
        state, slots = self.state, self._policy.slots
        fit, is_known = step.fit, step.are_inputs_known
        if state.settling_steps:
            self._advance_perturbed(fit, sample, inputs)
        state.memory[:] = fit.memory
        self._correct_action(fit, are_inputs_known=is_known)
        state.memory[slots.command] = sent
        state.unknown_streak = 0 if is_known else state.unknown_streak + 1
        state.pinned_streak = state.pinned_streak + 1 if is_known and not fit.is_exact else 0
        state.guessed_steps = max(0, state.guessed_steps - 1)
        state.inference_debt = max(0, state.inference_debt - INFERENCES_PER_STEP)

    def _search(
        self, sent: Floats, candidates: InputCandidates
    ) -> tuple[InputSearch, list[InputSearch]]:
        """Search from the corrected last action and, if that fails, from the uncorrected one.

        Returns the search to go by, and all that were run.
        """
        state, policy = self.state, self._policy
        is_full = state.inference_debt < MAX_INFERENCE_DEBT
        corrected = self._search_from(state.memory, sent, candidates, is_full=is_full)
        best = corrected.best
        if best.is_exact or corrected.is_pinned(best) or not self._was_action_corrected():
            return corrected, [corrected]
        memory = state.memory.copy()
        memory[policy.slots.action] = state.uncorrected_action
        uncorrected = self._search_from(memory, sent, candidates, is_full=is_full)
        is_better = uncorrected.best.is_exact or best.max_error > policy.tolerance
        return uncorrected if is_better else corrected, [corrected, uncorrected]

    def _search_from(
        self, memory: Floats, sent: Floats, candidates: InputCandidates, *, is_full: bool
    ) -> InputSearch:
        state = self.state
        misses, pins = state.unknown_streak, state.pinned_streak
        is_phase_lost = state.guessed_steps > 0 or misses > 1
        may_stop_early = pins > GARBLED_STEPS and pins % GARBLED_STEPS != 0
        search = InputSearch(
            self._policy,
            memory,
            sent,
            candidates,
            sensor_groups=self._sensor_groups,
            garbled=state.garbled if may_stop_early else None,
        )
        if is_full:
            search.run(candidates.rows, self._likely_shifts(), is_phase_known=not is_phase_lost)
            state.inference_debt += max(0, search.inferences - LIKELY_SAMPLES)
        else:
            search.run_quickly(candidates.rows, self._likely_shifts()[0])
        return search

    def _was_action_corrected(self) -> bool:
        state, policy = self.state, self._policy
        correction = np.abs(state.uncorrected_action - state.memory[policy.slots.action]).max()
        return bool(correction > EXACT * policy.tolerance)

    def _likely_shifts(self) -> list[tuple[int, ...]]:
        """The combinations of the sensor groups' shifts to try, likeliest first.

        The first has each group's commonest shift. Each of the others changes one group to another
        shift that has fitted lately.
        """
        all_counts = self.state.shift_counts.tolist()
        commonest = tuple([SHIFTS[counts.index(max(counts))] for counts in all_counts])
        return [commonest] + [
            with_shift(commonest, group, shift)
            for group, counts in enumerate(all_counts)
            for shift, count in zip(SHIFTS, counts, strict=True)
            if count > MIN_SHIFT_COUNT and shift != commonest[group]
        ]

    def _count_shifts(self, choice: InputChoice) -> None:
        counts = self.state.shift_counts
        counts *= SHIFT_FORGETTING
        for group, shift in enumerate(choice.shifts):
            if shift in SHIFTS:
                counts[group, SHIFTS.index(shift)] += 1

    def _stands_out(self, search: InputSearch) -> bool:
        """Whether an inexact best fit is a better guess than the sample at the usual lag."""
        if len(search.best.error) < MIN_ACTIONS_FOR_NEAREST:
            return False
        if self.state.guessed_steps:
            return True
        return search.best.score < NEAREST_SCORE_RATIO * search.first.score

    def _gather_evidence(
        self, search: InputSearch, choice: InputChoice, *, are_inputs_known: bool
    ) -> None:
        """Count the evidence that the state topics carry the samples that the policy sees.

        A step is evidence if its sample was found, and a neighbouring sample would give a clearly
        different action.
        """
        state = self.state
        if state.published_evidence >= PUBLISHED_EVIDENCE:
            return
        if not are_inputs_known:
            state.published_evidence = 0
        elif (
            state.memory[STEP_COUNT] % EVIDENCE_INTERVAL == 0
            and search.sample_sensitivity(choice) > self._policy.tolerance
        ):
            state.published_evidence += EVIDENCE_INTERVAL

    def _rules_out_unpublished_sample(
        self, choice: InputChoice, search: InputSearch, all_searches: list[InputSearch]
    ) -> bool:
        if self.state.published_evidence >= PUBLISHED_EVIDENCE:
            return True
        error = min(float(np.linalg.norm(other.fit(choice).error)) for other in all_searches)
        return error > MISMATCH_RATIO * search.sample_sensitivity(choice)

    def _advance_perturbed(self, fit: StepFit, sample: Floats, inputs: list[Floats] | None) -> None:
        """Repeat the step from the perturbed recurrent state, and update ``settling_steps``.

        The count falls if both states give the same actions or the fit is exact. Otherwise it
        restarts.
        """
        state, policy = self.state, self._policy
        perturbed = fit.memory.copy()
        perturbed[policy.slots.hidden] = state.perturbed_hidden
        policy.act(perturbed, sample, inputs)
        state.perturbed_hidden[:] = perturbed[policy.slots.hidden]
        difference = np.abs(perturbed - fit.memory)[policy.slots.action].max() / policy.tolerance
        if fit.is_exact or difference < EXACT:
            state.settling_steps -= 1
        else:
            state.settling_steps = SETTLING_STEPS

    def _correct_action(self, fit: StepFit, *, are_inputs_known: bool) -> None:
        """Move the memory's last action to the one behind the command that was sent.

        Two kinds of action are left uncorrected. A command at a limit does not reveal its action. A
        command that is wrong although the inputs are known was garbled after the policy gave it.
        """
        state, slots = self.state, self._policy.slots
        rounding = EXACT * self._policy.tolerance
        action = state.memory[slots.action]
        state.uncorrected_action[:] = action
        correction = fit.error * state.memory[slots.unlimited]
        if are_inputs_known and fit.max_error < rounding:
            state.garbled.fill(False)
        elif are_inputs_known:
            state.garbled[:] = np.abs(fit.error) >= rounding
            correction[state.garbled] = 0.0
        action += correction
        if state.guessed_steps and not are_inputs_known:
            state.uncorrected_action[:] = action  # The computed action came from a guessed memory.
