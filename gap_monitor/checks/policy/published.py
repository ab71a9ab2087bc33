"""The observation that the robot's controller publishes, against the contract's, term by term."""

import math

import numpy as np

from gap_monitor.checks.policy.follower import Candidates, Follower
from gap_monitor.checks.policy.search import Choice, Fit
from gap_monitor.config.schema import Config
from gap_monitor.policy.contract import Policy
from gap_monitor.signals.frame import Series
from gap_monitor.signals.time import nanoseconds
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import Stateful

#: In the network's own units. Less is rounding.
TOLERANCE = 2e-3


class PublishedObservation(Stateful):
    """A pair is the robot's inputs, then the expected ones, then whether each of ``parts`` differs.

    A part is a term's newest entries, or all its older ones. Those are expected to be what the
    robot itself had a step before.
    """

    MEMORY = ("_heard", "pairs", "_before")

    def __init__(self, config: Config, policy: Policy) -> None:
        self._policy = policy
        observer = policy.observer
        self._reach = nanoseconds(0.5 / config.rate)
        self._order = order = np.concatenate(observer.inputs)
        self._ends = np.cumsum([len(own) for own in observer.inputs])[:-1]
        self._is_newest = newest = order >= (observer.depth - 1) * observer.width
        place = {at: i for i, at in enumerate(order.tolist())}
        self._newer = np.array([place.get(at + observer.width, 0) for at in order.tolist()])
        self._phases = np.flatnonzero(newest & observer.angles[order % observer.width])
        #: The block, whether it is the newest step, and its places among the inputs.
        self.parts = []
        for block in observer.blocks:
            own = np.isin(order % observer.width, np.arange(observer.width)[block.columns])
            for is_new in (True, False):
                places = np.flatnonzero(own & (newest == is_new))
                if len(places) and not (is_new and block.term.term in ("unmeasured", "encoder")):
                    self.parts.append((block, is_new, places))
        self._heard = History(8, len(order))
        self._before = np.full(len(order), np.nan)
        self.pairs = History(max(20, round(config.rate)), 2 * len(order) + len(self.parts))

    def interrupt(self) -> None:
        self._heard.clear()
        self.pairs.clear()

    def extend(self, series: Series) -> None:
        self._heard.extend(*series)

    def inputs_at(self, time: int) -> list[Floats] | None:
        """The network's inputs that were published with a command, if any were."""
        apart = np.abs(self._heard.times - time)
        if not len(apart) or apart.min() > self._reach:
            return None
        row = self._heard.rows[apart.argmin()]
        return None if np.isnan(row).any() else np.split(row.copy(), self._ends)

    def compare(
        self, time: int, inputs: list[Floats], follower: Follower, given: Candidates
    ) -> Fit:
        """Note the pair. Returns the memory that ``Policy.observe`` makes of the best sample."""
        theirs, memory = np.concatenate(inputs), follower.memory.copy()
        slip = self._phase_slip(theirs, memory, given) if len(self._phases) else 0.0
        self._policy.shift_phase(memory, slip)
        choices = [(row, goal) for goal in given.goals for row in sorted(given.rows)]
        memories = [self._policy.observe(memory, given.states[row], goal) for row, goal in choices]
        ours = np.array([self._inputs(own) for own in memories])
        ours = np.where(self._is_newest, ours, self._before[self._newer])
        errors = np.nan_to_num(np.abs(ours - theirs))
        expected, differs = theirs.copy(), []
        likeliest = int(np.sqrt(np.minimum(errors, 10 * TOLERANCE)).sum(axis=1).argmin())
        for _, _, places in self.parts:
            own = ours[:, places]
            best = int(errors[:, places].sum(axis=1).argmin())
            # The policy may have seen a sample between two that were published.
            leeway = np.abs(own[max(0, best - 1) : best + 2] - own[best]).max(axis=0)
            differs.append((errors[best, places] > TOLERANCE + leeway / 2).any())
            expected[places] = own[likeliest if differs[-1] else best]
        if follower.is_sure:
            self.pairs.append(time, np.concatenate([theirs, expected, differs]))
        self._before[:] = theirs
        choice = Choice(choices[likeliest][0], phase=slip)
        return Fit(choice, memories[likeliest], theirs[:0], 0.0, 0.0, False)

    def _inputs(self, memory: Floats) -> Floats:
        return self._policy.observer.assembled(memory[self._policy.history], self._order)

    def _phase_slip(self, theirs: Floats, memory: Floats, given: Candidates) -> float:
        """The angle by which the robot's gait is ahead of the memory's."""
        now = self._policy.observe(memory, given.states[given.rows[0]], given.goals[0])
        along = self._inputs(now)[self._phases] @ theirs[self._phases]
        self._policy.shift_phase(now, math.pi / 2)
        return math.atan2(self._inputs(now)[self._phases] @ theirs[self._phases], along)
