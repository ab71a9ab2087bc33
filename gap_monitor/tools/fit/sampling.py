"""Which parts of the logs are held out, and which windows of the rest are fitted on."""

from collections.abc import Sequence

import numpy as np

from gap_monitor.tools.fit.rollouts import TwinRollout, nan_rms
from gap_monitor.tools.fit.segments import LogSegment
from gap_monitor.tools.fit.shooting import ShootingWindow
from gap_monitor.twin.residuals import HOLD_RESIDUAL, RESIDUAL
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Flags, Floats

#: The length of a block of data, in horizons. Whole blocks are held out, since neighbouring errors
#: are correlated.
BLOCK_HORIZONS = 20
#: One block in this many is held out. More would judge the fit better, but leave it less data.
HELD_OUT_EVERY = 5
#: The share of a window's ticks that the twin must have predicted, for it to be worth simulating.
MIN_PREDICTED_SHARE = 0.7
#: A window's sampling weight is its relative motion plus this, so that some windows at rest are
#: chosen too.
REST_WEIGHT = 0.3
#: A cap on a channel's change in one horizon, in units of its rms change, so that no spike attracts
#: all the windows.
MAX_RELATIVE_CHANGE = 3
#: An object counts as disturbed if the change or the prediction error of its readings is this many
#: times that on its quieter ticks.
DISTURBANCE_RATIO = 15.0
#: The percentile of an object's changes that stands for its quieter ticks.
QUIET_PERCENTILE = 25
#: This is added to the disturbance threshold, in the channel's unit. It keeps an object with a
#: noiseless sensor from always counting as disturbed.
MIN_DISTURBANCE = 1e-3


def held_out_masks(segments: Sequence[LogSegment]) -> list[Flags]:
    """For each tick of each segment, whether the horizon that ends there is kept from the fit."""
    masks = []
    first_block = 0
    for segment in segments:
        # A segment's first two ticks are added to its first block.
        blocks = first_block + np.maximum(np.arange(len(segment.ticks)) - 2, 0) // BLOCK_HORIZONS
        masks.append(blocks % HELD_OUT_EVERY == HELD_OUT_EVERY // 2)
        first_block = int(blocks[-1]) + 1
    return masks


def choose_windows(
    rollouts: Sequence[TwinRollout], excluded: Sequence[Flags], horizons: int, max_windows: int
) -> list[ShootingWindow]:
    """Choose windows, each ``horizons`` long, that do not overlap and have no ``excluded`` tick.

    If there are more than ``max_windows``, systematic sampling keeps windows from all over the
    logs, and favours those with more motion.
    """
    windows = []
    weights = []
    for segment, (rollout, is_excluded) in enumerate(zip(rollouts, excluded, strict=True)):
        motion = _relative_motion(rollout)
        has_state = ~np.isnan(rollout.states[:, 0])
        first = 0
        while first + horizons < len(has_state):
            ticks = slice(first + 1, first + 1 + horizons)
            is_predicted = has_state[first] and has_state[ticks].mean() > MIN_PREDICTED_SHARE
            if is_predicted and not is_excluded[ticks].any():
                windows.append(ShootingWindow(segment, first))
                weights.append(REST_WEIGHT + motion[ticks].mean())
                first += horizons
            else:
                first += 1
    if len(windows) <= max_windows:
        return windows
    cumulative = np.cumsum(weights)
    picked = cumulative.searchsorted((np.arange(max_windows) + 0.5) / max_windows * cumulative[-1])
    return [windows[i] for i in np.unique(picked)]


def _relative_motion(rollout: TwinRollout) -> Floats:
    """How much the readings change on each tick, relative to the segment's mean change."""
    changes = np.abs(rollout.comparisons[:, HOLD_RESIDUAL])
    relative = np.minimum(changes / (nan_rms(changes) + 1e-12), MAX_RELATIVE_CHANGE)
    motion = np.nansum(relative, axis=1)
    return np.asarray(motion / (motion.mean() + 1e-12))


def contact_masks(robot: Robot, rollouts: Sequence[TwinRollout]) -> list[Flags]:
    """For each rollout, a mask of the ticks at or next to a contact.

    A tick on which an object moves, or fails to move as predicted, counts as a contact too: the
    robot may be holding the object.
    """
    robot_parts = (*robot.layout.joints, "base", "battery")
    is_object = [name.rpartition("/")[0] not in robot_parts for name in robot.layout.state]
    changes = [
        np.nan_to_num(np.abs(rollout.comparisons[:, [RESIDUAL, HOLD_RESIDUAL]][..., is_object]))
        for rollout in rollouts
    ]
    quiet = np.percentile(np.concatenate(changes), QUIET_PERCENTILE, axis=0)
    threshold = DISTURBANCE_RATIO * quiet + MIN_DISTURBANCE
    masks = []
    for rollout, change in zip(rollouts, changes, strict=True):
        in_contact = rollout.touching | (change > threshold).any(axis=(1, 2))
        masks.append(np.convolve(in_contact, np.ones(3), "same") > 0)
    return masks
