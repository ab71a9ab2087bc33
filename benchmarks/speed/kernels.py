"""A tick of the numba core against the same in vectorized NumPy, on the legged robot's sizes."""

import timeit
from types import SimpleNamespace

import numpy as np
import subjects

from gap_monitor.checks.dynamics import kernels
from gap_monitor.twin import residuals

START, END, WINDOW, SPAN, GAIN = 0, 20_000_000, 10_000_000, 0.02, 0.03
TERMS = slice(residuals.CONSTANT, residuals.TOTAL_SPEED)


def compiled(a, m):
    residuals.compare(a.times, a.rows, START, END, a.path, a.before, WINDOW, m.comparison)
    residuals.accumulate(m.comparison, m.totals)
    error = m.comparison[residuals.MEAN_RESIDUAL]
    residuals.as_forces(error, a.kinds, a.dofs, a.inertia, a.springs, a.motion, SPAN, m.features)
    kernels.smooth(m.features, a.gains, m.poles)
    kernels.watch(m.features, m.poles[1], *a.model, GAIN, m.sums, m.statistics)
    kernels.standardize(m.statistics, a.centre, a.scale, m.scores)


def compare(a):
    """Takes every channel to be measured on every row, which the kernel does not."""
    place = (a.times - START) / (END - START) * (len(a.path) - 1)
    k = np.minimum(place.astype(int), len(a.path) - 2)
    predicted = a.path[k] + (place - k)[:, None] * (a.path[k + 1] - a.path[k])
    errors = a.rows - predicted
    mean = errors[a.times > a.times[-1] - WINDOW].mean(axis=0)
    return np.array([a.rows[-1], predicted[-1], errors[-1], mean, a.rows[-1] - a.before])


def as_forces(a, error):
    moving, dofs = a.kinds < residuals.EFFORT, a.dofs
    errors = np.zeros((2, len(a.inertia)))
    errors[a.kinds[moving], dofs[moving]] = error[moving]
    momentum, (stiffness, damping) = (errors @ a.inertia.T)[:, dofs], a.springs[:, dofs]
    by_position = 2 * momentum[0] / SPAN**2 + (damping / SPAN + stiffness) * error
    by_velocity = momentum[1] / SPAN + damping * error
    out, speed = np.zeros((len(error), residuals.FEATURES)), (a.motion[0] + a.motion[1]) / 2
    out[:, residuals.FORCE] = np.where(moving, np.where(a.kinds, by_velocity, by_position), error)
    out[:, residuals.CONSTANT], out[:, residuals.SPEED] = 1.0, speed[dofs]
    out[:, residuals.FRICTION_SIGN] = np.tanh(out[:, residuals.SPEED] / residuals.SLIP_SPEED)
    out[:, residuals.BIAS_FORCE], out[:, residuals.EFFORT_RATE] = a.motion[2:, dofs]
    out[:, residuals.INERTIAL_FORCE] = (a.inertia @ (a.motion[1] - a.motion[0]) / SPAN)[dofs]
    out[:, residuals.TOTAL_SPEED] = out[:, residuals.RECENT_SPEED] = np.linalg.norm(speed)
    out[:, residuals.TOTAL_EFFORT_RATE] = np.linalg.norm(a.motion[3])
    return out


def watch(a, m, row, slow):
    mean, spreads, doubt, reach, mixing = a.model
    sums, squares, count = m.sums[0, :-1], m.sums[1, :-1], len(row)

    def excess(own):
        return own[:, residuals.FORCE] - (own[:, TERMS] * mean).sum(axis=1)

    def width(own, kind):
        terms = spreads[:, kind].T
        moved = (
            terms[1] * own[:, residuals.TOTAL_SPEED] + terms[2] * slow[:, residuals.RECENT_SPEED]
        )
        return terms[0] + moved + terms[3] * own[:, residuals.TOTAL_EFFORT_RATE]

    usual = width(slow, kernels.OF_SMOOTHED)
    leverage = np.einsum("ci,cij,cj->c", slow[:, TERMS], doubt, slow[:, TERMS]).clip(0)
    beyond = (
        (slow[:, [residuals.TOTAL_SPEED, residuals.TOTAL_EFFORT_RATE]] / reach).max(axis=1).clip(1)
    )
    wider = beyond * np.sqrt(1 + leverage / usual**2)
    raw, rough = (
        width(row, kernels.OF_RAW) * wider,
        width(row, kernels.OF_ROUGHNESS) * np.sqrt(wider),
    )
    z = (mixing @ (excess(row) / raw)).clip(-kernels.LARGEST, kernels.LARGEST)
    terms = (
        row[:, [*range(residuals.SPEED, residuals.TOTAL_SPEED), residuals.ACTUATOR_EFFORT]]
        / raw[:, None]
    )
    jitter = np.minimum(row[:, residuals.ROUGHNESS] / rough, kernels.LARGEST) - 1
    new = np.column_stack([z, np.abs(z) - 0.8, jitter, z[:, None] * terms])
    sums[:, kernels.SLOW :] += GAIN * (new - sums[:, kernels.SLOW :])
    squares[:, kernels.ALONG :] += GAIN * (terms**2 - squares[:, kernels.ALONG :])
    out = np.vstack([sums, sums.sum(axis=0)])
    out[:-1, kernels.FAST] = excess(slow) / np.hypot(
        usual * wider, kernels.TIMING * slow[:, residuals.EFFORT_RATE]
    )
    out[:-1, kernels.ALONG :] /= np.sqrt(squares[:, kernels.ALONG :]) + 1e-9
    out[-1, kernels.ALONG :] /= np.sqrt(squares[:, kernels.ALONG :].sum(axis=0) * count) + 1e-9
    out[-1, : kernels.ALONG] *= [0, 0, 1 / count, 1 / count]
    return out


def reference(a, m):
    comparison = compare(a)
    own, hold = comparison[[residuals.RESIDUAL, residuals.HOLD_RESIDUAL]]
    m.totals += np.where(np.isnan(own + hold), 0, [np.ones_like(own), own, own**2, hold**2])
    features = as_forces(a, comparison[residuals.MEAN_RESIDUAL])
    m.poles[0] += a.gains * (features - m.poles[0])
    m.poles[1] += a.gains * (m.poles[0] - m.poles[1])
    distance = (watch(a, m, features, m.poles[1]) - a.centre) / a.scale
    m.scores[:] = np.abs(distance)
    m.scores[:, kernels.SIZE : kernels.ALONG] = distance[:, kernels.SIZE : kernels.ALONG].clip(0)


def core(args, folder):
    robot, rng = subjects.Setup.load(subjects.CONFIG).robot, np.random.default_rng(0)
    n, size, draw = len(robot.kinds), robot.dof_count, rng.random
    shape = n + 1, kernels.STATISTICS
    model = draw((n, kernels.MEAN_TERMS)), draw((n, 3, 4)), draw((n, *[kernels.MEAN_TERMS] * 2))
    given = SimpleNamespace(
        times=np.arange(1, 11) * END // 10, rows=draw((10, n)), path=draw((11, n)), before=draw(n),
        kinds=robot.kinds, dofs=robot.dofs, inertia=draw((size, size)), springs=draw((2, size)),
        motion=draw((4, size)), gains=draw(residuals.FEATURES), model=(*model, draw(2), draw((n, n))),
        centre=draw(shape), scale=1 + draw(shape),
    )  # fmt: skip
    shapes = {"comparison": (5, n), "totals": (4, n), "features": (n, residuals.FEATURES)}
    shapes |= {"poles": (2, n, residuals.FEATURES), "sums": (2, *shape), "statistics": shape}
    memories = {
        tick: SimpleNamespace(scores=np.zeros(shape), **{k: np.zeros(v) for k, v in shapes.items()})
        for tick in (compiled, reference)
    }
    times = [
        [timeit.timeit(lambda: tick(given, own), number=50) / 50 for tick, own in memories.items()]  # noqa: B023
        for _ in range(100)
    ]
    np.testing.assert_allclose(*(own.scores for own in memories.values()), atol=1e-8)
    own, plain = 1e6 * np.median(times, axis=0)
    yield f"{plain / own:.1f} times faster than NumPy ({own:.1f} µs, {plain:.0f} µs), {n} channels"
