"""The healthy band against planted residuals."""

import numpy as np
import pytest

from gap_monitor.monitor.health import Health
from gap_monitor.monitor.healthy_band import HealthyBand


def band_after(*stretches):
    """Each stretch is its seconds, the state, and the mean of residuals whose sigma is 0.1."""
    rng, sums = np.random.default_rng(0), np.zeros((4, 2))
    band = HealthyBand(sums)
    for seconds, health, mean in stretches:
        for _ in range(seconds):
            residuals = rng.normal(mean, 0.1, 200)
            sums[:3, 0] += len(residuals), residuals.sum(), residuals @ residuals
            band.update(health)
    low_and_high, of_unmeasured = band.limits().T
    assert np.isnan(of_unmeasured).all()
    return low_and_high


def test_neither_a_fault_nor_its_onset_widens_it():
    band = band_after((20, Health.HEALTHY, 1.0), (2, Health.HEALTHY, 5.0), (20, Health.GAP, 5.0))
    assert band == pytest.approx([0.7, 1.3], abs=0.02)


def test_a_robot_that_was_never_healthy_has_none():
    assert np.isnan(band_after((2, Health.LEARNING, 5.0), (20, Health.GAP, 5.0))).all()


def test_it_starts_afresh_with_a_new_baseline():
    band = band_after((20, Health.HEALTHY, 1.0), (5, Health.GAP, 5.0), (20, Health.LEARNING, 5.0))
    assert band == pytest.approx([4.7, 5.3], abs=0.02)
