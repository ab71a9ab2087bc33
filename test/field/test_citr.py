"""Real people around a golf cart. ``benchmarks.agents`` leaves every run out in turn."""

import numpy as np
import pytest
from scipy.stats import wasserstein_distance

from gap_monitor.monitor.setup import Setup
from rigs import citr

pytestmark = pytest.mark.xdist_group("citr")


@pytest.fixture(scope="module")
def held_out(data):
    return citr.runs_in(data)[::4]


@pytest.fixture(scope="module")
def setup(data, held_out, tmp_path_factory):
    others = [run for run in citr.runs_in(data) if run not in held_out]
    return citr.prepared(others, tmp_path_factory.mktemp("citr") / "fit")


def test_ordinary_runs_are_quiet_and_predicted_as_well_as_by_constant_velocity(setup, held_out):
    results = [citr.replayed(setup, run) for run in held_out]
    assert [citr.behavior_alerts(result) for result in results] == [[]] * len(held_out)
    model, straight = (
        np.mean([result["agents"][key] for result in results])
        for key in ("error", "constant_velocity_error")
    )
    assert straight == pytest.approx(0.56, abs=0.12)  # As the dataset's notes give it.
    assert model <= 1.05 * straight


def test_three_in_four_runs_that_are_sped_up_are_a_change(setup, held_out, tmp_path):
    results = [
        citr.replayed(setup, citr.sped_up(run, 1.8, tmp_path / run.name)) for run in held_out
    ]
    kinds = [[alert["kind"] for alert in citr.behavior_alerts(result)] for result in results]
    assert np.mean(["change" in each for each in kinds]) >= 0.75


def test_fitted_crowds_are_closer_to_real_ones_than_the_published_models(setup, held_out):
    def distances(setup):
        by_run = [citr.speeds_and_clearances(setup, run) for run in held_out]
        return np.array(
            [wasserstein_distance(*np.concatenate(m).T) for m in zip(*by_run, strict=True)]
        )

    assert (distances(setup) < distances(Setup.load(citr.CONFIG))).all()
