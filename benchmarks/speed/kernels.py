"""A tick of the numba core against the same in vectorized NumPy, on the legged robot's sizes."""

import timeit
from types import SimpleNamespace

import numpy as np
import subjects

from gap_monitor.checks.dynamics import kernels as d
from gap_monitor.twin import residuals as r

START, END, WINDOW, SPAN, GAIN = 0, 20_000_000, 10_000_000, 0.02, 0.03
TERMS = slice(r.CONSTANT, r.TOTAL_SPEED)


def compiled(a, m):
    r.compare(a.times, a.rows, START, END, a.path, a.before, WINDOW, m.comparison)
    r.accumulate(m.comparison, m.totals)
    error = m.comparison[r.MEAN_RESIDUAL]
    r.as_forces(error, a.kinds, a.dofs, a.inertia, a.springs, a.motion, SPAN, m.features)
    d.smooth(m.features, a.gains, m.poles)
    d.watch(m.features, m.poles[1], *a.model, GAIN, m.sums, m.statistics)
    d.standardize(m.statistics, a.centre, a.scale, m.scores)


def compare(a):
    """Takes every channel to be measured on every row, which the kernel does not."""
    place = (a.times - START) / (END - START) * (len(a.path) - 1)
    k = np.minimum(place.astype(int), len(a.path) - 2)
    predicted = a.path[k] + (place - k)[:, None] * (a.path[k + 1] - a.path[k])
    errors = a.rows - predicted
    mean = errors[a.times > a.times[-1] - WINDOW].mean(axis=0)
    return np.array([a.rows[-1], predicted[-1], errors[-1], mean, a.rows[-1] - a.before])


def as_forces(a, error):
    moving, dofs = a.kinds < r.EFFORT, a.dofs
    errors = np.zeros((2, len(a.inertia)))
    errors[a.kinds[moving], dofs[moving]] = error[moving]
    momentum, (stiffness, damping) = (errors @ a.inertia.T)[:, dofs], a.springs[:, dofs]
    by_position = 2 * momentum[0] / SPAN**2 + (damping / SPAN + stiffness) * error
    by_velocity = momentum[1] / SPAN + damping * error
    out, speed = np.zeros((len(error), r.FEATURES)), (a.motion[0] + a.motion[1]) / 2
    out[:, r.FORCE] = np.where(moving, np.where(a.kinds, by_velocity, by_position), error)
    out[:, r.CONSTANT], out[:, r.SPEED] = 1.0, speed[dofs]
    out[:, r.FRICTION_SIGN] = np.tanh(out[:, r.SPEED] / r.SLIP_SPEED)
    out[:, r.BIAS_FORCE], out[:, r.EFFORT_RATE] = a.motion[2:, dofs]
    out[:, r.INERTIAL_FORCE] = (a.inertia @ (a.motion[1] - a.motion[0]) / SPAN)[dofs]
    out[:, r.TOTAL_SPEED] = out[:, r.RECENT_SPEED] = np.linalg.norm(speed)
    out[:, r.TOTAL_EFFORT_RATE] = np.linalg.norm(a.motion[3])
    return out


def watch(a, m, row, slow):
    mean, spreads, doubt, reach, mixing = a.model
    sums, squares, count = m.sums[0, :-1], m.sums[1, :-1], len(row)

    def excess(own):
        return own[:, r.FORCE] - (own[:, TERMS] * mean).sum(axis=1)

    def width(own, kind):
        terms = spreads[:, kind].T
        moved = terms[1] * own[:, r.TOTAL_SPEED] + terms[2] * slow[:, r.RECENT_SPEED]
        return terms[0] + moved + terms[3] * own[:, r.TOTAL_EFFORT_RATE]

    usual = width(slow, d.OF_SMOOTHED)
    leverage = np.einsum("ci,cij,cj->c", slow[:, TERMS], doubt, slow[:, TERMS]).clip(0)
    beyond = (slow[:, [r.TOTAL_SPEED, r.TOTAL_EFFORT_RATE]] / reach).max(axis=1).clip(1)
    wider = beyond * np.sqrt(1 + leverage / usual**2)
    raw, rough = width(row, d.OF_RAW) * wider, width(row, d.OF_ROUGHNESS) * np.sqrt(wider)
    z = (mixing @ (excess(row) / raw)).clip(-d.LARGEST, d.LARGEST)
    terms = row[:, [*range(r.SPEED, r.TOTAL_SPEED), r.ACTUATOR_EFFORT]] / raw[:, None]
    jitter = np.minimum(row[:, r.ROUGHNESS] / rough, d.LARGEST) - 1
    new = np.column_stack([z, np.abs(z) - 0.8, jitter, z[:, None] * terms])
    sums[:, d.SLOW :] += GAIN * (new - sums[:, d.SLOW :])
    squares[:, d.ALONG :] += GAIN * (terms**2 - squares[:, d.ALONG :])
    out = np.vstack([sums, sums.sum(axis=0)])
    out[:-1, d.FAST] = excess(slow) / np.hypot(usual * wider, d.TIMING * slow[:, r.EFFORT_RATE])
    out[:-1, d.ALONG :] /= np.sqrt(squares[:, d.ALONG :]) + 1e-9
    out[-1, d.ALONG :] /= np.sqrt(squares[:, d.ALONG :].sum(axis=0) * count) + 1e-9
    out[-1, : d.ALONG] *= [0, 0, 1 / count, 1 / count]
    return out


def reference(a, m):
    comparison = compare(a)
    own, hold = comparison[[r.RESIDUAL, r.HOLD_RESIDUAL]]
    m.totals += np.where(np.isnan(own + hold), 0, [np.ones_like(own), own, own**2, hold**2])
    features = as_forces(a, comparison[r.MEAN_RESIDUAL])
    m.poles[0] += a.gains * (features - m.poles[0])
    m.poles[1] += a.gains * (m.poles[0] - m.poles[1])
    distance = (watch(a, m, features, m.poles[1]) - a.centre) / a.scale
    m.scores[:] = np.abs(distance)
    m.scores[:, d.SIZE : d.ALONG] = distance[:, d.SIZE : d.ALONG].clip(0)


def core(args, folder):
    robot, rng = subjects.Setup.load(subjects.CONFIG).robot, np.random.default_rng(0)
    n, size, draw = len(robot.kinds), robot.dof_count, rng.random
    shape = n + 1, d.STATISTICS
    model = draw((n, d.MEAN_TERMS)), draw((n, 3, 4)), draw((n, *[d.MEAN_TERMS] * 2))
    given = SimpleNamespace(
        times=np.arange(1, 11) * END // 10, rows=draw((10, n)), path=draw((11, n)), before=draw(n),
        kinds=robot.kinds, dofs=robot.dofs, inertia=draw((size, size)), springs=draw((2, size)),
        motion=draw((4, size)), gains=draw(r.FEATURES), model=(*model, draw(2), draw((n, n))),
        centre=draw(shape), scale=1 + draw(shape),
    )  # fmt: skip
    shapes = {"comparison": (5, n), "totals": (4, n), "features": (n, r.FEATURES)}
    shapes |= {"poles": (2, n, r.FEATURES), "sums": (2, *shape), "statistics": shape}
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
