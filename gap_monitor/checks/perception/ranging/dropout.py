"""Dropout, measured as holes in surfaces that are still seen, so that open space is none.

A *trial* is a cell with one surface on both sides, and a *hole* is a trial that does not return.
A lower threshold finds milder dropout, but mistakes more dark or shiny surfaces for a fault.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from gap_monitor.checks.perception.common.baseline import Threshold
from gap_monitor.checks.perception.common.judge import Look
from gap_monitor.checks.perception.common.window import MAX_WINDOW_ITEMS
from gap_monitor.checks.perception.ranging.deskewing import PosedSweep
from gap_monitor.checks.perception.ranging.error_table import ErrorTable, RayError
from gap_monitor.checks.perception.ranging.expectation import ExpectedSweep
from gap_monitor.checks.perception.ranging.grid import SECTORS, describe_arc
from gap_monitor.checks.perception.ranging.kernels import mark_bracketed
from gap_monitor.utils.jit import Flags, Floats

#: The threshold on the share of new one-ray holes. This is the most sensitive measure, because no
#: opening or shadow looks like such a hole.
NEW_HOLES = Threshold(min_excess=0.07, max_margin=0.03)
#: The threshold on the share of new one-ray holes in the worst sector. It is higher, because one
#: poorly reflecting surface can fill a sector.
SECTOR_HOLES = Threshold(min_excess=0.25, max_margin=0.1)
#: The share of all one-ray holes, which includes rays that stay dead.
DEAD_RAYS = Threshold(min_excess=0.15, max_margin=0.03)
#: The share of holes of any width, which includes runs of rays, but narrow openings too.
BURSTS = Threshold(min_excess=0.28, max_margin=0.03)
#: A sector is named in the alert if it drops this many times the share of the whole sensor.
MIN_SECTOR_RATIO = 2.5

#: The widest hole, in rad. A wider gap in a surface is an opening or a blocked view.
MAX_HOLE_WIDTH = 0.12
#: The returns around a hole may always be this many columns apart, even if that exceeds
#: ``MAX_HOLE_WIDTH`` on a coarse grid.
MIN_HOLE_SPAN = 5
#: The returns around a one-ray hole are this many columns apart.
ONE_RAY_SPAN = 2

#: s over which holes are counted.
COUNTING_WINDOW = 1.0
#: The fewest trials from which a share of holes is computed. With fewer, the counting window grows.
MIN_TRIALS = 80
#: The longest that the counting window grows, in s.
MAX_COUNTING_WINDOW = 6.0
#: A share of holes is judged by its lower confidence bound at this many sigmas, so that chance
#: raises no alert.
OVERALL_SIGMAS = 2.0
#: The sigmas of a sector's confidence bound. They are more, because the worst sector is taken.
SECTOR_SIGMAS = 3.0

#: A sector with this much more than the healthy share of holes has a part in an alert on dropout.
MAX_SECTOR_EXCESS = 0.15
#: The trials that it takes to show that a sector is sound again.
RETEST_TRIALS = 40
#: The cells in view that a sector needs to be tested at all.
MIN_SECTOR_CELLS = 8


class _HoleCounts(NamedTuple):
    holes: Floats  # (SECTORS,). A cloud's cell with some of its points counts in part.
    trials: Floats  # (SECTORS,)

    @property
    def share(self) -> float:
        return float(self.holes.sum() / max(1, self.trials.sum()))

    def lower_bound(self) -> float:
        """The lower confidence bound on the share of holes over all sectors."""
        return float(_wilson_lower_bound(self.holes.sum(), self.trials.sum(), OVERALL_SIGMAS))

    def sector_lower_bounds(self) -> Floats:
        return _wilson_lower_bound(self.holes, self.trials, SECTOR_SIGMAS)


class _CountsByKind(NamedTuple):
    new: _HoleCounts  # Holes of one ray, in cells that returned at their last trial.
    one_ray: _HoleCounts
    any_width: _HoleCounts


class DropoutDetector:
    """Reports a rise in the share of holes, and adds the dropout to the error table."""

    def __init__(self, errors: ErrorTable, *, has_scene: bool) -> None:
        self._errors = errors
        self._has_scene = has_scene
        # The time of each recent look, and its ``_CountsByKind`` as an array.
        self._recent: deque[tuple[float, Floats]] = deque(maxlen=MAX_WINDOW_ITEMS)
        self._returned_last_trial = np.zeros(0, bool)
        self._is_suspect = np.zeros(SECTORS, bool)  # It dropped rays, and was not sound since.
        self._retest_counts = np.zeros((len(_HoleCounts._fields), SECTORS))

    def recall(self) -> None:
        """Suspect every sector, since it is not known which of them dropped rays."""
        self._is_suspect[:] = True

    def judge(
        self, look: Look, sweep: PosedSweep, expected: ExpectedSweep, judged: Flags, fill: Floats
    ) -> None:
        """Count holes among the ``judged`` cells. ``fill`` is ``CellBaseline.fill_ratios``."""
        should_return = expected.should_return & judged
        max_span = max(MIN_HOLE_SPAN, round(MAX_HOLE_WIDTH / sweep.grid.step))
        trials = _bracketed(sweep, max_span) & should_return
        # With a scene, the table also has the wide gaps, such as those that glass leaves.
        tallied = should_return if self._has_scene else trials & np.isfinite(expected.ranges)
        self._errors.add(
            RayError.DROPOUT, sweep.sectors[tallied], expected.ranges[tallied], 1 - fill[tallied]
        )
        counts = self._count(sweep, judged, trials, fill)
        self._recent.append((look.time, np.array(counts, float)))
        totals = self._window_totals(look.time)
        max_share = look.baseline.mean("share") + MAX_SECTOR_EXCESS
        if _judge_counts(look, totals):
            self._is_suspect |= totals.one_ray.holes > max_share * totals.one_ray.trials
            self._retest_counts[:] = 0
            return
        if self._is_suspect.any():
            self._retest(counts.one_ray, max_share)
        has_cells = np.bincount(sweep.sectors[judged], minlength=SECTORS) >= MIN_SECTOR_CELLS
        if totals.new.trials.sum() >= MIN_TRIALS and not (self._is_suspect & has_cells).any():
            look.compared.add("ray_dropout")

    def _retest(self, counts: _HoleCounts, max_share: float) -> None:
        """Clear the suspect sectors that have had enough trials, and few holes among them."""
        self._retest_counts += counts
        holes, trials = self._retest_counts
        has_enough = trials >= RETEST_TRIALS
        self._is_suspect &= ~(has_enough & (holes <= max_share * trials))
        self._retest_counts[:, has_enough] = 0

    def _count(
        self, sweep: PosedSweep, judged: Flags, trials: Flags, fill: Floats
    ) -> _CountsByKind:
        def among(cells: Flags) -> _HoleCounts:
            sectors = sweep.sectors[cells]
            return _HoleCounts(
                holes=np.bincount(sectors, 1 - fill[cells], minlength=SECTORS).astype(float),
                trials=np.bincount(sectors, minlength=SECTORS).astype(float),
            )

        one_ray_trials = _bracketed(sweep, ONE_RAY_SPAN) & judged
        returned_before = self._returned_last_trial
        if len(returned_before) != sweep.grid.size:
            returned_before = np.zeros(sweep.grid.size, bool)
        self._returned_last_trial = np.where(one_ray_trials, fill > 0, returned_before)
        return _CountsByKind(
            new=among(one_ray_trials & returned_before),
            one_ray=among(one_ray_trials),
            any_width=among(trials),
        )

    def _window_totals(self, now: float) -> _CountsByKind:
        sums = np.zeros((len(_CountsByKind._fields), len(_HoleCounts._fields), SECTORS))
        totals = _CountsByKind(*(_HoleCounts(*rows) for rows in sums))  # Views of the sums.
        for time, counts in reversed(self._recent):
            has_enough = totals.new.trials.sum() >= MIN_TRIALS
            if not 0 <= now - time <= (COUNTING_WINDOW if has_enough else MAX_COUNTING_WINDOW):
                break
            sums += counts
        return totals


def _judge_counts(look: Look, counts: _CountsByKind) -> bool:
    """Returns whether there is dropout to report."""
    new, one_ray, any_width = counts
    look.record("share", one_ray.share if one_ray.trials.sum() >= MIN_TRIALS else math.nan)
    sector_bounds = new.sector_lower_bounds()
    has_bad_sector = look.exceeds("sector", float(sector_bounds.max()), SECTOR_HOLES)
    has_new_holes = look.exceeds("holes", new.lower_bound(), NEW_HOLES)
    has_dead_rays = look.exceeds("dead", one_ray.lower_bound(), DEAD_RAYS)
    has_bursts = look.exceeds("bursts", any_width.lower_bound(), BURSTS)
    if has_bad_sector or has_new_holes or has_dead_rays:
        share = one_ray.share
    elif has_bursts:
        share = any_width.share
    else:
        return False
    location = ""
    worst = int(sector_bounds.argmax())
    sector_share = float(new.holes[worst] / max(1, new.trials[worst]))
    if has_bad_sector and sector_share > MIN_SECTOR_RATIO * share:
        share = sector_share
        width = math.tau / SECTORS
        location = f" {describe_arc(worst * width - math.pi, width)}"
    healthy = max(0, look.baseline.mean("share"))
    text = (
        f"{look.topic} drops {share:.0%} of its rays{location}, against {healthy:.0%} when healthy"
    )
    look.report("ray_dropout", text, share)
    return True


def _bracketed(sweep: PosedSweep, max_span: int) -> Flags:
    """The cells between two returns of one surface that are at most ``max_span`` columns apart."""
    grid = sweep.grid
    bracketed = np.empty((grid.rows, grid.columns), bool)
    mark_bracketed(sweep.ranges.reshape(bracketed.shape), grid.step, max_span, bracketed)
    return bracketed.ravel()


def _wilson_lower_bound(holes: Floats | float, trials: Floats | float, sigmas: float) -> Floats:
    """The lower end of the score interval of a share (Wilson, 1927).

    SciPy's takes only whole counts, one at a time, and ``scipy.stats`` is too heavy for the robot.
    """
    holes = np.clip(holes, 0, trials)
    variance = holes * (trials - holes) / np.maximum(trials, 1)
    half_width = sigmas * np.sqrt(variance + sigmas**2 / 4)
    bound: Floats = (holes + sigmas**2 / 2 - half_width) / (trials + sigmas**2)
    return bound
