"""A tick of the numba core against the same in vectorized NumPy, on the legged robot's sizes.

The kernels in ``twin.residuals`` and ``checks.dynamics.kernels`` say what each array means. The
NumPy version takes every channel to be measured on every row, which the kernels do not.
"""

import timeit
from dataclasses import dataclass

import numpy as np

from benchmarks.speed.robots import LEGGED_CONFIG
from gap_monitor.checks.dynamics import kernels
from gap_monitor.checks.dynamics.baseline import ResidualModel
from gap_monitor.monitor.setup import Setup
from gap_monitor.twin import residuals
from gap_monitor.utils.jit import Floats, Ints

START = 0  # ns at which the prediction starts.
END = 20_000_000  # ns at which it ends.
SPAN = (END - START) / 1e9  # s
WINDOW = 10_000_000  # ns over which the mean residual is taken.
READINGS = 10  # In a tick: 500 Hz over 50 Hz.
GAIN = 0.03  # Of the moving averages.
#: Keeps a division finite, as in the kernels.
TINY = 1e-9
#: The two versions alternate, each for this many batches of this many ticks.
BATCHES = 100
BATCH_TICKS = 50

#: The features that the healthy force is linear in.
FORCE_REGRESSORS = slice(residuals.CONSTANT, residuals.TOTAL_SPEED)
#: The features that the excess force is projected on.
PROJECTED_FEATURES = [*range(residuals.SPEED, residuals.TOTAL_SPEED), residuals.ACTUATOR_EFFORT]
#: The statistics that are projections, and those of which only a rise scores.
PROJECTIONS = slice(kernels.PROJECTION, None)
ONE_SIDED = slice(kernels.MAGNITUDE, kernels.PROJECTION)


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
    motion: Floats
    low_pass_gains: Floats
    model: ResidualModel
    centre: Floats
    thresholds: Floats


def random_inputs(robot):
    random = np.random.default_rng(0).random
    channels = len(robot.kinds)
    force_coefficients = random((channels, kernels.FORCE_TERMS))
    sigma_coefficients = random((channels, 3, kernels.SIGMA_TERMS))
    covariance = random((channels, kernels.FORCE_TERMS, kernels.FORCE_TERMS))
    motion_limits = random(2)
    whitening = random((channels, channels))
    return CoreInputs(
        times=np.arange(1, READINGS + 1) * END // READINGS,
        rows=random((READINGS, channels)),
        path=random((READINGS + 1, channels)),
        start_readings=random(channels),
        kinds=robot.kinds,
        dofs=robot.dofs,
        inertia=random((robot.dof_count, robot.dof_count)),
        springs=random((2, robot.dof_count)),
        motion=random((residuals.MOTION_ROWS, robot.dof_count)),
        low_pass_gains=random(residuals.FEATURES),
        model=(force_coefficients, sigma_coefficients, covariance, motion_limits, whitening),
        centre=random((channels + 1, kernels.STATISTICS)),
        thresholds=1 + random((channels + 1, kernels.STATISTICS)),
    )


class CoreBuffers:
    """What a tick writes, and what it carries to the next."""

    def __init__(self, channels):
        self.comparison = np.zeros((residuals.COMPARISON_ROWS, channels))
        self.sums = np.zeros((4, channels))
        self.features = np.zeros((channels, residuals.FEATURES))
        self.filter_state = np.zeros((2, channels, residuals.FEATURES))
        self.averages = np.zeros((2, channels + 1, kernels.STATISTICS))
        self.statistics = np.zeros((channels + 1, kernels.STATISTICS))
        self.scores = np.zeros((channels + 1, kernels.STATISTICS))


def measure_core(options, folder):
    inputs = random_inputs(Setup.load(LEGGED_CONFIG).robot)
    channels = len(inputs.kinds)
    numba_buffers = CoreBuffers(channels)
    numpy_buffers = CoreBuffers(channels)
    numba_times = []
    numpy_times = []
    for _ in range(BATCHES):
        numba_times.append(seconds_per_tick(numba_tick, inputs, numba_buffers))
        numpy_times.append(seconds_per_tick(numpy_tick, inputs, numpy_buffers))
    np.testing.assert_allclose(numba_buffers.scores, numpy_buffers.scores, atol=1e-8)
    numba_us = 1e6 * np.median(numba_times)
    numpy_us = 1e6 * np.median(numpy_times)
    yield (
        f"{numpy_us / numba_us:.1f} times faster than NumPy "
        f"({numba_us:.1f} µs, {numpy_us:.0f} µs), {channels} channels"
    )


def seconds_per_tick(tick, inputs, buffers):
    return timeit.timeit(lambda: tick(inputs, buffers), number=BATCH_TICKS) / BATCH_TICKS


def numba_tick(inputs, buffers):
    comparison = buffers.comparison
    features = buffers.features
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
    residuals.as_forces(
        residual,
        inputs.kinds,
        inputs.dofs,
        inputs.inertia,
        inputs.springs,
        inputs.motion,
        SPAN,
        features,
    )
    kernels.low_pass(features, inputs.low_pass_gains, buffers.filter_state)
    kernels.update_statistics(
        features, buffers.filter_state[1], inputs.model, GAIN, buffers.averages, buffers.statistics
    )
    kernels.score_statistics(buffers.statistics, inputs.centre, inputs.thresholds, buffers.scores)


def numpy_tick(inputs, buffers):
    comparison = numpy_compare(inputs)
    residual, hold_residual = comparison[[residuals.RESIDUAL, residuals.HOLD_RESIDUAL]]
    increments = [np.ones_like(residual), residual, residual**2, hold_residual**2]
    buffers.sums += np.where(np.isnan(residual + hold_residual), 0, increments)

    features = numpy_features(inputs, comparison[residuals.MEAN_RESIDUAL])
    filter_state = buffers.filter_state
    filter_state[0] += inputs.low_pass_gains * (features - filter_state[0])
    filter_state[1] += inputs.low_pass_gains * (filter_state[0] - filter_state[1])

    statistics = numpy_statistics(features, filter_state[1], inputs.model, buffers.averages)
    distance = (statistics - inputs.centre) / inputs.thresholds
    buffers.scores[:] = np.abs(distance)
    buffers.scores[:, ONE_SIDED] = distance[:, ONE_SIDED].clip(0)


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
    """The FORCE column of ``residuals.as_forces``."""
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


def numpy_features(inputs, residual):
    """As ``residuals.as_forces``."""
    dofs = inputs.dofs
    start_velocity, end_velocity, bias_force, effort_rate = inputs.motion
    velocity = (start_velocity + end_velocity) / 2
    inertial_force = inputs.inertia @ (end_velocity - start_velocity) / SPAN
    out = np.zeros((len(residual), residuals.FEATURES))
    out[:, residuals.FORCE] = numpy_forces(inputs, residual)
    out[:, residuals.CONSTANT] = 1.0
    out[:, residuals.SPEED] = velocity[dofs]
    out[:, residuals.FRICTION_SIGN] = np.tanh(out[:, residuals.SPEED] / residuals.SLIP_SPEED)
    out[:, residuals.BIAS_FORCE] = bias_force[dofs]
    out[:, residuals.INERTIAL_FORCE] = inertial_force[dofs]
    out[:, residuals.EFFORT_RATE] = effort_rate[dofs]
    out[:, residuals.TOTAL_SPEED] = out[:, residuals.RECENT_SPEED] = np.linalg.norm(velocity)
    out[:, residuals.TOTAL_EFFORT_RATE] = np.linalg.norm(effort_rate)
    return out


def numpy_statistics(features, smoothed, model, averages):
    """As ``kernels.update_statistics``."""
    force_coefficients, sigma_coefficients, covariance, motion_limits, whitening = model

    def excess_force(rows):
        healthy_force = (rows[:, FORCE_REGRESSORS] * force_coefficients).sum(axis=1)
        return rows[:, residuals.FORCE] - healthy_force

    def healthy_sigma(rows, kind):
        coefficients = sigma_coefficients[:, kind].T
        return (
            coefficients[0]
            + coefficients[1] * rows[:, residuals.TOTAL_SPEED]
            + coefficients[2] * smoothed[:, residuals.RECENT_SPEED]
            + coefficients[3] * rows[:, residuals.TOTAL_EFFORT_RATE]
        )

    sigma = healthy_sigma(smoothed, kernels.SMOOTHED_SIGMA)
    inflation = numpy_inflation(smoothed, covariance, sigma, motion_limits)
    raw_sigma = healthy_sigma(features, kernels.RAW_SIGMA) * inflation
    usual_roughness = healthy_sigma(features, kernels.USUAL_ROUGHNESS) * np.sqrt(inflation)
    z = whitening @ (excess_force(features) / raw_sigma)
    statistics = numpy_averages(
        z=z.clip(-kernels.MAX_SIGMAS, kernels.MAX_SIGMAS),
        roughness=np.minimum(
            features[:, residuals.ROUGHNESS] / usual_roughness, kernels.MAX_SIGMAS
        ),
        regressors=features[:, PROJECTED_FEATURES] / raw_sigma[:, None],
        averages=averages,
    )
    timing_sigma = kernels.TIMING_SIGMA * smoothed[:, residuals.EFFORT_RATE]
    total_sigma = np.hypot(sigma * inflation, timing_sigma)
    statistics[:-1, kernels.FAST] = excess_force(smoothed) / total_sigma
    return statistics


def numpy_inflation(smoothed, covariance, sigma, motion_limits):
    """As ``kernels.sigma_inflation``, for all channels."""
    regressors = smoothed[:, FORCE_REGRESSORS]
    variance = np.einsum("ci,cij,cj->c", regressors, covariance, regressors).clip(0)
    motion = smoothed[:, [residuals.TOTAL_SPEED, residuals.TOTAL_EFFORT_RATE]]
    beyond_limits = (motion / motion_limits).max(axis=1).clip(1)
    return beyond_limits * np.sqrt(1 + variance / sigma**2)


def numpy_averages(z, roughness, regressors, averages):
    """Advance the moving averages. Returns them normalized, with a last row for all channels."""
    channels = len(z)
    means = averages[0, :-1]
    mean_squares = averages[1, :-1, PROJECTIONS]
    magnitude = np.abs(z) - kernels.MEAN_MAGNITUDE
    sample = np.column_stack([z, magnitude, roughness - 1, z[:, None] * regressors])
    means[:, kernels.MEAN :] += GAIN * (sample - means[:, kernels.MEAN :])
    mean_squares += GAIN * (regressors**2 - mean_squares)

    out = np.vstack([means, means.sum(axis=0)])
    out[:-1, PROJECTIONS] /= np.sqrt(mean_squares) + TINY
    out[-1, PROJECTIONS] /= np.sqrt(mean_squares.sum(axis=0) * channels) + TINY
    out[-1, ONE_SIDED] /= channels
    out[-1, kernels.MEAN] = 0.0
    return out
