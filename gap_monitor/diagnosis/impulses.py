"""Fitting a push that comes and goes.

Each horizon starts afresh from the readings. So the effect of such a force is that of a steady one
times its shape in time, and no shape needs a rerun of its own.
"""

from dataclasses import replace

import numpy as np

from gap_monitor.checks.dynamics.kernels import RAW_NOISE
from gap_monitor.diagnosis.costs import Loss, costs_of
from gap_monitor.diagnosis.fitting import (
    AssumedGap,
    ChangeFitter,
    HypothesisFit,
    gauss_newton_step,
)
from gap_monitor.twin.feature_kernels import FORCE
from gap_monitor.twin.parameters.hypothesis import Hypothesis, Variant
from gap_monitor.utils.jit import Floats

#: An impulse is tried as a Gaussian pulse centred on each of ``PULSE_CENTRES`` times. The pulses'
#: standard deviations are ``PULSE_SIGMAS``, as shares of the window's length.
PULSE_CENTRES = 11
PULSE_SIGMAS = (0.05, 0.1, 0.2)
#: The prior's standard deviation, in ``Hypothesis.steps``. It holds a force that the joints hardly
#: feel, as along a straight arm, to a plausible size.
LIKELY_STEPS = 2.0


def fit_impulse(fitter: ChangeFitter, push: Hypothesis) -> HypothesisFit:
    """The best fit of the force ``push`` as a pulse. Raises ``DivergedError``."""
    nominal, model = fitter.nominal, fitter.model
    impulse = replace(push, variant=Variant.IMPULSE, is_rare=False)
    forces, zeros = nominal.features[..., FORCE], np.zeros(push.parameter_count)
    effects = np.nan_to_num(
        [
            (fitter.rerun(AssumedGap(push, step)).features[..., FORCE] - forces) / step.sum()
            for step in np.diag(push.steps)
        ]
    )  # (parameters, samples, channels)
    raw_errors = model.raw_errors(nominal.features)
    raw_jacobian = np.nan_to_num(effects / model.sigmas(nominal.features, RAW_NOISE))

    def errors_of(shape: Floats, parameters: Floats) -> Floats:
        features = nominal.features.copy()
        features[..., FORCE] += shape[:, None] * np.tensordot(parameters, effects, 1)
        return fitter.weighting(nominal._replace(features=features))

    def size_of(shape: Floats) -> Floats:
        jacobian = raw_jacobian * shape[:, None]
        start = HypothesisFit(impulse, zeros, raw_errors, jacobian, Loss())
        return gauss_newton_step(start, (LIKELY_STEPS * np.array(push.steps)) ** -2).parameters

    pulses = [(shape, size_of(shape)) for shape in _pulse_shapes(raw_errors)]
    shape, size = min(pulses, key=lambda pulse: fitter.loss.total(errors_of(*pulse)))
    errors = errors_of(shape, size)
    slopes = [(errors_of(shape, size + step) - errors) / step.sum() for step in np.diag(push.steps)]
    return HypothesisFit(impulse, size, errors, np.array(slopes), fitter.loss)


def _pulse_shapes(errors: Floats) -> list[Floats]:
    """The shapes in time that an impulse is tried with, each (samples,) with a peak of 1.

    The last is a rectangle over the costliest burst, as wide as that is at half its height.
    """
    count = len(errors)
    shapes = [
        np.exp(-0.5 * ((np.arange(count) - centre) / (sigma * count)) ** 2)
        for centre in np.linspace(0, count - 1, PULSE_CENTRES)
        for sigma in PULSE_SIGMAS
    ]
    costs = costs_of(errors).sum(axis=1)
    is_high = costs > (costs.min() + np.sort(costs)[-2:].min()) / 2
    burst_number = np.cumsum(~is_high)
    in_worst_burst = is_high & (burst_number == burst_number[costs.argmax()])
    # A pulse that is still at its height when the window ends may as well be a fault that stays.
    return [*(shape for shape in shapes if shape[-1] < 1 / 2), in_worst_burst.astype(float)]
