"""Fitting a ``ResidualModel`` to healthy features.

The data come in *pieces* of about the LONG window's length, each (time, channels, features). Each
piece has coefficients of its own, which scatter around the robot's: a linear mixed model (Laird and
Ware 1982), fitted by expectation maximization. The features of a few minutes take tens of MB, so
whatever is as large as they are is only ever computed for one piece at a time.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gap_monitor.checks.dynamics import kernels
from gap_monitor.checks.dynamics.channels import ChannelTraits
from gap_monitor.checks.dynamics.kernels import (
    EXCESS,
)
from gap_monitor.checks.dynamics.noise_fit import fit_noise, is_settled
from gap_monitor.checks.dynamics.residual_model import (
    ResidualModel,
    huber_weights,
    normal_equations,
    posterior,
)
from gap_monitor.checks.dynamics.sampling import Sampling
from gap_monitor.checks.jobs import note_progress
from gap_monitor.twin.feature_kernels import (
    ACCELERATION,
    ACTUATOR_EFFORT,
    BIAS_FORCE,
    CONSTANT,
    EFFORT_RATE,
    FORCE,
    FRICTION_SIGN,
    INERTIAL_FORCE,
    LOADED_FRICTION,
    REGRESSORS,
    SHARED,
    SPEED,
)
from gap_monitor.utils.jit import Flags, Floats

#: From one healthy run to the next, each regressor may move a channel's force by at least this
#: share of the forces at work there, as temperature, battery and cables do.
RUN_SHARE = 0.006
#: It may also move it by this share of the low band's sigma, since a model's errors never average
#: out in full.
RUN_SIGMAS = 0.2
#: The share by which a motor's strength differs from one run to the next, with heat and voltage.
STRENGTH_SPREAD = 0.02
#: s. Commands that stood still in the data are taken to change by the forces at work within this.
LIKELY_DELAY = 0.1
#: The share by which a model's link inertias may be off, and that gears may lose of their load.
LIKELY_SHARE = 0.2

#: A channel is modelled if it has this many samples.
MIN_SAMPLES = 12
#: Rounds of fitting the noise and the coefficients in turn, and of each fit by itself.
_ROUNDS = 3
_MIXED_MODEL_ITERATIONS = 8
#: The size of a regressor that the data have not excited: 1 in SI units, or the force at work.
_FORCE_REGRESSORS = (
    np.array([BIAS_FORCE, INERTIAL_FORCE, LOADED_FRICTION, ACTUATOR_EFFORT, EFFORT_RATE]) - CONSTANT
)
_TINY = 1e-12


class Regression(NamedTuple):
    """A fit to P pieces, from which the model of any subset of them follows cheaply."""

    template: ResidualModel  # Its noise model holds for every subset.
    sums: Floats  # (P, R, K, K + 1): each piece's normal equations.
    prior: Floats  # (R, K): the variance of each coefficient before any data.
    min_spread: Floats  # (R, K): the least variance of each coefficient between pieces.

    def pooled_sums(self) -> Floats:
        """(R, K, K + 1): the normal equations of the robot's coefficients."""
        pieces = posterior(self.sums, self.min_spread[..., None] * np.eye(self.prior.shape[1]))
        return np.asarray(pieces.sums.sum(axis=0))

    def model(self, used: Flags | None = None) -> ResidualModel:
        """The model of the pieces that ``used`` (P,) selects, or of all."""
        note_progress()
        sums, identity = self.sums if used is None else self.sums[used], np.eye(self.prior.shape[1])
        spread, may_grow = self.min_spread, self.prior > 0
        # Inertias and loads do not differ between healthy runs.
        may_grow[:, [ACCELERATION - CONSTANT, INERTIAL_FORCE - CONSTANT]] = False
        may_grow[:, SHARED - CONSTANT :] = False
        for _ in range(_MIXED_MODEL_ITERATIONS):
            pieces = posterior(sums, spread[..., None] * identity)
            robot = posterior(pieces.sums.sum(axis=0), self.prior[..., None] * identity)
            gradients = pieces.gradient - (pieces.information @ robot.shifts[..., None])[..., 0]
            # The pieces' scatter around the robot's coefficients, over what this spread predicts.
            absorbed = (pieces.information @ robot.covariance * pieces.information).sum(axis=-1)
            expected = pieces.information.diagonal(axis1=2, axis2=3) - absorbed
            # One more piece that scatters as expected keeps a few from deciding it.
            one_more = (
                pieces.information.diagonal(axis1=2, axis2=3).mean(axis=0)
                + 1 / self.template.fault_variances
            )
            ratio = (one_more + (gradients**2).sum(axis=0)) / (one_more + expected.sum(axis=0))
            spread = np.maximum(self.min_spread, spread * ratio * may_grow)
        fitted = {
            "coefficients": robot.shifts,
            "covariance": robot.covariance + spread[..., None] * identity,
            "spread": spread,
        }
        return ResidualModel.model_construct(None, **(dict(self.template) | fitted))


def regress(pieces: Sequence[Floats], sampling: Sampling, traits: ChannelTraits) -> Regression:
    """Fit the noise and each piece's coefficients in turn. Each piece starts with a row of NaN."""
    has_force = np.concatenate([~np.isnan(piece[..., FORCE]) for piece in pieces])
    is_modelled = has_force.sum(axis=0) >= MIN_SAMPLES
    has_force &= is_modelled
    squares = sum(_squares(piece, is_modelled) for piece in pieces)
    rms = np.sqrt(squares / np.maximum(has_force.sum(axis=0), 1)[:, None])
    has_speed = np.any([np.nan_to_num(piece[..., SPEED]).any(axis=0) for piece in pieces], axis=0)

    at_dof, forces = _forces_at_work(rms, is_modelled, traits)
    scales = _regressor_scales(rms, forces)
    varying = np.repeat(forces[:, None], scales.shape[1], axis=1)
    varying[:, [SPEED - CONSTANT, FRICTION_SIGN - CONSTANT]] = at_dof[:, None]
    prior = _in_both_bands((forces[:, None] / scales) ** 2)
    fitted_prior = prior * _in_both_bands(_may_be_fitted(rms, has_speed, traits))
    fitted_prior[:, [INERTIAL_FORCE - CONSTANT, LOADED_FRICTION - CONSTANT]] *= LIKELY_SHARE**2
    coefficients, offsets = np.zeros(prior.shape), np.zeros((len(pieces), len(prior)))
    for _ in range(_ROUNDS):
        note_progress()
        force_offsets = np.where(is_modelled, offsets[:, : len(forces)], np.nan)
        model = fit_noise(pieces, force_offsets, coefficients, forces, sampling)
        model = model.model_copy(update={"fault_variances": prior})
        by_piece = [
            _sums_of(piece, offset, model, sampling)
            for piece, offset in zip(pieces, offsets, strict=True)
        ]
        sums, precisions = map(np.array, zip(*by_piece, strict=True))

        mean_precisions = precisions.sum(axis=0) / np.maximum(has_force.sum(axis=0), 1)
        low_sigmas = 1 / np.maximum(mean_precisions, _TINY)
        least_force = np.hypot(RUN_SHARE * varying, RUN_SIGMAS * low_sigmas[:, None])
        min_spread = _in_both_bands((least_force * model.is_modelled[:, None] / scales) ** 2)
        motors = slice(SHARED - CONSTANT, None) if traits.has_rotors else ACTUATOR_EFFORT - CONSTANT
        min_spread[:, motors] = STRENGTH_SPREAD**2
        regression = Regression(model, sums, fitted_prior, min_spread)
        coefficients = regression.model().coefficients
        unexplained = sums[..., 0, -1] - (sums[..., 0, :-1] * coefficients).sum(axis=-1)
        offsets = unexplained / (sums[..., 0, 0] + _TINY)
        offsets[:, len(forces) :] = 0.0
    return regression


def _squares(piece: Floats, is_modelled: Flags) -> Floats:
    """(C, features): the sums of squares over the samples on which a channel has a force."""
    has_force = ~np.isnan(piece[..., [FORCE]]) & is_modelled[:, None]
    return np.asarray(np.where(has_force, piece**2, 0.0).sum(axis=0))


def _sums_of(
    piece: Floats, offsets: Floats, model: ResidualModel, sampling: Sampling
) -> tuple[Floats, Floats]:
    """A piece's normal equations (R, K, K + 1), and each slow band's sum of 1 / sigma, (C,).

    ``offsets`` (R,) are the piece's own constant forces, from which outliers are measured.
    """
    rows = model.rows(piece, sampling.low_pass_gain)
    errors = rows[..., EXCESS] - rows[..., 0] * offsets
    weights = model.sample_weights * huber_weights(errors) * is_settled(piece, sampling)[:, None]
    rows[..., EXCESS] += (rows[..., :EXCESS] * model.coefficients).sum(axis=-1)
    return normal_equations(rows, weights), rows[:, : piece.shape[1], 0].sum(axis=0)


def _in_both_bands(by_channel: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([by_channel] * kernels.BANDS)


def _may_be_fitted(rms: Floats, has_speed: Flags, traits: ChannelTraits) -> Flags:
    """(C, K): the coefficients that the baseline fits. The others are known to be zero.

    A residual force is the inertial and the bias force, less the applied ones. A regression on all
    of those would explain any residual, and so any fault. So the applied forces set the scale, and
    gravity does on a dof that has hardly any. A drive's sideways axis has only its drift in curves.
    """
    fitted = np.ones(rms[:, REGRESSORS].shape, bool)
    fitted[:, ACTUATOR_EFFORT - CONSTANT] = False
    is_passive = rms[:, ACTUATOR_EFFORT] < rms[:, BIAS_FORCE] / 2
    is_sideways = traits.has_wheels & ~has_speed
    fitted[is_passive & ~is_sideways, BIAS_FORCE - CONSTANT] = False
    fitted[is_passive | traits.has_rotors | traits.has_legs, SHARED - CONSTANT :] = False
    return fitted


def _forces_at_work(
    rms: Floats, is_modelled: Flags, traits: ChannelTraits
) -> tuple[Floats, Floats]:
    """The rms (C,) of the largest force on each channel, and on any axis of the same vector.

    The error of a tilt moves a share of the second into the channel. Friction goes by the first.
    """
    at_work = [FORCE, BIAS_FORCE, INERTIAL_FORCE, ACTUATOR_EFFORT]
    # The forces of feet largely cancel in the net effort, and so do those of rotors. Only a gyro
    # lets the calibration take out the rotors' differences.
    has_all_velocities = is_modelled[traits.pairs[:, 1]].all()
    if traits.has_legs or (traits.has_rotors and not has_all_velocities):
        at_work += range(SHARED, rms.shape[1])
    forces = rms[:, at_work].max(axis=1) + 1e-6
    if traits.has_wheels:  # A drive's axes have nothing in common.
        return forces, forces
    return forces, np.where(traits.vectors[:, None] == traits.vectors, forces, 0.0).max(axis=1)


def _regressor_scales(rms: Floats, forces: Floats) -> Floats:
    """(C, K): each regressor's rms, or its likely size if the data have not excited it."""
    least = np.ones_like(rms[:, REGRESSORS])
    least[:, _FORCE_REGRESSORS] = least[:, SHARED - CONSTANT :] = forces[:, None]
    least[:, EFFORT_RATE - CONSTANT] /= LIKELY_DELAY
    return np.asarray(np.maximum(rms[:, REGRESSORS], least))
