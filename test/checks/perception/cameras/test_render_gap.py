"""The figures by which a picture differs from a render, against planted ones."""

import math

import numpy as np
import pytest
from PIL import Image, ImageFilter

from gap_monitor.checks.perception.cameras.render_gap import measure_gap
from gap_monitor.twin.rendering import BACKGROUND


def scene(seed):
    """Six boxes of random colours, and the box that each pixel shows."""
    rng = np.random.default_rng(seed)
    bodies = np.full((96, 128), BACKGROUND)
    for body in range(6):
        top, left = rng.integers(15, [65, 95])
        bodies[top : top + rng.integers(10, 20), left : left + rng.integers(10, 20)] = body
    return rng.integers(40, 200, (7, 3), dtype=np.uint8)[bodies], bodies


@pytest.mark.parametrize("seed", range(8))
def test_a_shift_and_the_light_are_recovered_through_noise(seed):
    rng, (render, bodies) = np.random.default_rng(seed), scene(seed)
    (right, down), light = rng.integers(-10, 11, 2), rng.uniform(0.5, 1.2)
    real = rng.normal(light * np.roll(render, (down, right), axis=(0, 1)), 1.5)
    gap = measure_gap(real.round().astype(np.uint8), render, bodies)
    assert gap.shift == pytest.approx((right, down), abs=0.3)
    assert gap.light == pytest.approx(light, rel=0.12)
    assert np.abs(list(gap.hues.values())).max() < 0.03


@pytest.mark.parametrize("sigma", [0, 1.0, 2.0])
def test_blur_is_recovered(sigma):
    render, bodies = scene(0)
    real = np.asarray(Image.fromarray(render).filter(ImageFilter.GaussianBlur(sigma)))
    assert measure_gap(real, render, bodies).blur == pytest.approx(sigma, abs=0.1)


def test_only_the_repainted_body_has_another_hue():
    render, bodies = scene(0)
    real = np.where((bodies == 5)[..., None], np.uint8([10, 240, 10]), render)
    hues = measure_gap(real, render, bodies).hues
    assert [body for body, hue in hues.items() if math.hypot(*hue) > 0.01] == [5]


@pytest.mark.parametrize("spread", [0, 60])
def test_a_blank_or_noise_has_no_shift(spread):
    render, bodies = scene(0)
    real = np.random.default_rng(0).normal(128, spread, render.shape).astype(np.uint8)
    assert np.isnan(measure_gap(real, render, bodies).shift).all()
