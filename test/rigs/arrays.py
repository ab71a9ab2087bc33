"""Random arrays for the property-based tests of kernels."""

import mujoco
import numpy as np
from hypothesis import strategies as st

generators = st.integers(0, 2**32).map(np.random.default_rng)


def with_holes(rng, shape):
    return np.where(rng.random(shape) < 0.25, np.nan, rng.normal(size=shape))


def unit(rng):
    q = rng.normal(size=4)
    return q / np.linalg.norm(q)


def matrix(q):
    out = np.empty(9)
    mujoco.mju_quat2Mat(out, np.array(q))
    return out.reshape(3, 3)
