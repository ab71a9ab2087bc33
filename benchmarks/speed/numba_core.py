"""A tick of the numba core against the same in vectorized NumPy, on the legged robot's sizes.

The kernels in ``twin.residuals`` and ``checks.dynamics.kernels`` say what each array means. The
NumPy version takes every channel to be measured on every row, which the kernels do not.
"""

import timeit
from dataclasses import dataclass

import numpy as np

from benchmarks.speed.robots import LEGGED_CONFIG
from gap_monitor.checks.dynamics import kernels
from gap_monitor.monitor.setup import Setup
from gap_monitor.twin import residuals
from gap_monitor.twin.feature_kernels import (
    CONSTANT,
    FORCE,
    NOISE_TERMS,
    REGRESSORS,
    ROUGHNESS,
    STEADY,
    TOTAL_SPEED,
)
from gap_monitor.twin.features import feature_count
from gap_monitor.utils.jit import Floats, Ints

START = 0  # ns at which the prediction starts.
END = 20_000_000  # ns at which it ends.
SPAN = (END - START) / 1e9  # s
WINDOW = 10_000_000  # ns over which the mean residual is taken.
READINGS = 10  # In a tick: 500 Hz over 50 Hz.
LOW_PASS_GAIN = 0.3
MEMORIES = np.array([0.97, 0.998])  # Of the recent and the long window.
TOP_SPEED = 0.5
#: The two versions alternate, each for this many batches of this many ticks.
BATCHES = 100
BATCH_TICKS = 50


@dataclass(frozen=True, kw_only=True)
class CoreInputs:
    times: Ints
    rows: Floats
    path: Floats
    start_readings: Floats
    kinds: Ints
    dofs: Ints
    inertia: Floats
    springs: Floats
    features: Floats
    coefficients: Floats
    noise: Floats
    sample_weights: Floats
    shifts: Floats
    covariance: Floats


def random_inputs(robot):
    random = np.random.default_rng(0).random
    channels, count = len(robot.kinds), feature_count(robot) - CONSTANT
    rows = kernels.BANDS * channels
    return CoreInputs(
        times=np.arange(1, READINGS + 1) * END // READINGS,
        rows=random((READINGS, channels)),
        path=random((READINGS + 1, channels)),
        start_readings=random(channels),
        kinds=robot.kinds,
        dofs=robot.dofs,
        inertia=random((robot.dof_count, robot.dof_count)) * SPAN**2,
        springs=random((2, robot.dof_count)),
        features=0.1 + random((channels, feature_count(robot))),
        coefficients=random((rows, count)),
        noise=random((channels, kernels.NOISE_ROWS, kernels.NOISE_TERM_COUNT)),
        sample_weights=random(rows),
        shifts=random((rows, count)),
        covariance=random((rows, count, count)),
    )


class CoreBuffers:
    """What a tick writes, and what it carries to the next."""

    def __init__(self, inputs):
        channels, (rows, count) = len(inputs.kinds), inputs.coefficients.shape
        self.comparison = np.zeros((residuals.COMPARISON_ROWS, channels))
        self.sums = np.zeros((4, channels))
        self.features = inputs.features.copy()
        self.filter_state = np.zeros((kernels.FILTER_PARTS, *self.features.shape))
        self.windows = np.zeros((len(MEMORIES), rows, count, count + 1))
        self.statistics = np.zeros((channels, kernels.SAMPLE_STATISTICS))


def measure_core(options, folder):
    inputs = random_inputs(Setup.load(LEGGED_CONFIG).robot)
    numba_buffers = CoreBuffers(inputs)
    numpy_buffers = CoreBuffers(inputs)
    numba_times = []
    numpy_times = []
    for _ in range(BATCHES):
        numba_times.append(seconds_per_tick(numba_tick, inputs, numba_buffers))
        numpy_times.append(seconds_per_tick(numpy_tick, inputs, numpy_buffers))
    np.testing.assert_allclose(numba_buffers.statistics, numpy_buffers.statistics, atol=1e-8)
    np.testing.assert_allclose(numba_buffers.windows, numpy_buffers.windows, atol=1e-8)
    numba_us = 1e6 * np.median(numba_times)
    numpy_us = 1e6 * np.median(numpy_times)
    yield (
        f"{numpy_us / numba_us:.1f} times faster than NumPy "
        f"({numba_us:.1f} µs, {numpy_us:.0f} µs), {len(inputs.kinds)} channels"
    )


def seconds_per_tick(tick, inputs, buffers):
    return timeit.timeit(lambda: tick(inputs, buffers), number=BATCH_TICKS) / BATCH_TICKS


def numba_tick(inputs, buffers):
    comparison, features = buffers.comparison, buffers.features
    coefficients, noise, shifts = inputs.coefficients, inputs.noise, inputs.shifts
    residuals.compare(
        inputs.times,
        inputs.rows,
        START,
        END,
        inputs.path,
        inputs.start_readings,
        WINDOW,
        comparison,
    )
    residuals.accumulate(comparison, buffers.sums)
    residual = comparison[residuals.MEAN_RESIDUAL]
    features[:, FORCE] = residuals.as_forces(
        residual, inputs.kinds, inputs.dofs, inputs.inertia, inputs.springs, SPAN
    )
    sample = features[None]
    low = kernels.low_pass_scaled(sample, coefficients, noise, LOW_PASS_GAIN, buffers.filter_state)
    (rows,) = kernels.standardize(sample, low, coefficients, noise, TOP_SPEED)
    kernels.update_statistics(
        features, rows, noise, shifts, inputs.covariance, MEMORIES[0], buffers.statistics
    )
    kernels.add_to_windows(rows, inputs.sample_weights, shifts, MEMORIES, buffers.windows)


def numpy_tick(inputs, buffers):
    comparison, features = numpy_compare(inputs), buffers.features
    residual, hold_residual = comparison[[residuals.RESIDUAL, residuals.HOLD_RESIDUAL]]
    increments = [np.ones_like(residual), residual, residual**2, hold_residual**2]
    buffers.sums += np.where(np.isnan(residual + hold_residual), 0, increments)

    features[:, FORCE] = numpy_forces(inputs, comparison[residuals.MEAN_RESIDUAL])
    rows = numpy_rows(inputs, features, buffers.filter_state)
    regressors, excess, channels = rows[:, :-1], rows[:, -1], len(features)
    innovation = excess - (regressors * inputs.shifts).sum(axis=1)
    sigmas = np.sqrt(1 + np.einsum("ri,rij,rj->r", regressors, inputs.covariance, regressors))
    magnitude = np.abs(excess / sigmas)[channels:].clip(max=kernels.OUTLIER) / np.sqrt(2 / np.pi)
    roughness = features[:, ROUGHNESS] / sigma_of(inputs, features, kernels.USUAL_ROUGHNESS)[:, 0]
    variances = np.column_stack([magnitude, roughness.clip(max=kernels.OUTLIER)]) - 1
    buffers.statistics[:, kernels.SUDDEN] = (innovation / sigmas)[:channels]
    buffers.statistics[:, 1:] += (1 - MEMORIES[0]) * (variances - buffers.statistics[:, 1:])

    weights = inputs.sample_weights / np.abs(innovation / kernels.OUTLIER).clip(1)
    buffers.windows *= MEMORIES[:, None, None, None]
    buffers.windows += (weights[:, None] * regressors)[:, :, None] * rows[:, None]


def numpy_compare(inputs):
    """As ``residuals.compare``."""
    path = inputs.path
    index = (inputs.times - START) / (END - START) * (len(path) - 1)
    k = np.minimum(index.astype(int), len(path) - 2)
    predicted = path[k] + (index - k)[:, None] * (path[k + 1] - path[k])
    residual = inputs.rows - predicted
    mean_residual = residual[inputs.times > inputs.times[-1] - WINDOW].mean(axis=0)
    hold_residual = inputs.rows[-1] - inputs.start_readings
    return np.array([inputs.rows[-1], predicted[-1], residual[-1], mean_residual, hold_residual])


def numpy_forces(inputs, residual):
    """As ``residuals.as_forces``."""
    is_motion = inputs.kinds < residuals.EFFORT
    dof_residuals = np.zeros((2, len(inputs.inertia)))
    dof_residuals[inputs.kinds[is_motion], inputs.dofs[is_motion]] = residual[is_motion]
    weighted = (dof_residuals @ inputs.inertia.T)[:, inputs.dofs]
    stiffness, damping = inputs.springs[:, inputs.dofs]
    spring = damping / SPAN + stiffness
    of_position = 2 * weighted[residuals.POSITION] / SPAN**2 + spring * residual
    of_velocity = weighted[residuals.VELOCITY] / SPAN + damping * residual
    of_motion = np.where(inputs.kinds == residuals.POSITION, of_position, of_velocity)
    return np.where(is_motion, of_motion, residual)


def sigma_of(inputs, features, row):
    return np.sqrt((features[:, NOISE_TERMS] ** 2 * inputs.noise[:, row]).sum(1, keepdims=True))


def numpy_rows(inputs, features, filter_state):
    """As ``kernels.low_pass_scaled`` and ``kernels.standardize``."""
    (first, low, last), coefficients = filter_state, inputs.coefficients
    sigma = sigma_of(inputs, features, kernels.RAW_NOISE)
    healthy = (features[:, REGRESSORS] * coefficients[: len(features)]).sum(axis=1)
    excess = (features[:, FORCE] - healthy) / sigma[:, 0]
    continued = (np.sign(excess) * last[:, FORCE]).clip(0)
    counted = kernels.OUTLIER + continued + kernels.SPIKE_SHARE * np.abs(excess)
    last[:, FORCE] = excess
    first += LOW_PASS_GAIN * (
        features / sigma / (np.abs(excess) / counted).clip(1)[:, None] - first
    )
    low += LOW_PASS_GAIN * (first - low)

    inflation = (low[:, [TOTAL_SPEED]] / low[:, [STEADY]] / TOP_SPEED).clip(1)
    slow = low / sigma_of(inputs, low, kernels.LOW_NOISE)
    fast = (features - low / low[:, [STEADY]]) / sigma
    bands = np.vstack([slow / inflation, fast / inflation])
    regressors = bands[:, REGRESSORS]
    return np.column_stack([regressors, bands[:, FORCE] - (regressors * coefficients).sum(axis=1)])
