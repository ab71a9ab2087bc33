"""PSNR and SSIM in strips, against scikit-image on whole pictures."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from gap_monitor.tools.images import pixel_metrics


def assert_as_scikit_image(a, b):
    expected = structural_similarity(a, b, data_range=255, channel_axis=-1)
    assert pixel_metrics.ssim(a, b) == pytest.approx(expected, abs=1e-10)
    if (a == b).all():
        assert pixel_metrics.psnr(a, b) is None
    else:
        assert pixel_metrics.psnr(a, b) == pytest.approx(peak_signal_noise_ratio(a, b), abs=1e-10)


@given(arrays(np.uint8, st.tuples(st.just(2), st.integers(7, 20), st.integers(7, 20), st.just(3))))
def test_psnr_and_ssim_agree_with_scikit_image(both):
    assert_as_scikit_image(*both)


@pytest.mark.parametrize("height", [47, 48, 49, 55])
def test_strips_join_without_a_seam(monkeypatch, height):
    monkeypatch.setattr(pixel_metrics, "STRIP_PIXELS", 400)
    rng = np.random.default_rng(0)
    picture = ndimage.gaussian_filter(rng.uniform(0, 255, (height, 64, 3)), (2, 2, 0))
    noisy = (picture + rng.normal(0, 20, picture.shape)).clip(0, 255)
    assert_as_scikit_image(picture.astype(np.uint8), noisy.astype(np.uint8))
