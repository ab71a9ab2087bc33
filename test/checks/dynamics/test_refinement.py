"""The calibration's Gauss-Newton step and its rotors, against planted truth."""

from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.faults.plans import RunPlan, Unit
from benchmarks.faults.runs import load_setup, simulate_frames
from gap_monitor.checks.dynamics.refinement import Refinement
from gap_monitor.demo.faults import Fault
from gap_monitor.tools.replay.baseline import learn_baseline
from gap_monitor.twin.feature_kernels import BIAS_FORCE, CONSTANT, SHARED

SAMPLES = 400


def refined(truth, least):
    """Two channels that are linear in three parameters, with a gravity error and with spikes."""
    rng = np.random.default_rng(0)
    effects = rng.normal(size=(SAMPLES, 2, 3))
    features = np.zeros((SAMPLES, 2, SHARED))
    features[..., CONSTANT], features[..., BIAS_FORCE] = (
        1.0,
        effects[..., 0] + rng.normal(size=(SAMPLES, 2)),
    )
    others = 0.5 + 0.3 * features[..., BIAS_FORCE] + rng.normal(0, 0.02, (SAMPLES, 2))
    others[::50] += 5.0

    def simulate(parameters):
        residual = effects @ (truth - parameters) + others
        return [SimpleNamespace(residual=residual, features=features)]

    parameters = np.zeros(3)
    refinement = Refinement(simulate, simulate(parameters), np.ones(2, bool))
    for _ in range(3):
        parameters, _ = refinement.improved(parameters, np.full(3, 0.2), np.full(3, least))
    return parameters


def test_the_parameters_are_found_beside_a_gravity_error_and_spikes():
    truth = np.array([0.5, -0.3, 1.0])
    assert refined(truth, least=-10.0) == pytest.approx(truth, abs=0.03)


def test_a_parameter_stays_within_its_bound():
    found = refined(np.array([0.5, -0.3, 1.0]), least=0.0)
    assert found == pytest.approx([0.5, 0.0, 1.0], abs=0.05)
    assert found[1] == 0.0


@pytest.mark.slow
@pytest.mark.usefixtures("undiagnosed")
def test_a_rotor_that_is_weak_from_the_start_is_calibrated():
    def strengths(*faults):
        frames = simulate_frames(RunPlan(Unit("drone", 0), 1, 15.0, faults))
        learned, _ = learn_baseline(load_setup("drone"), [frames])
        return {gap.key: np.exp(gap.sizes[0]) for gap in learned.baseline.calibration}

    healthy, weak = strengths(), strengths(Fault("actuator_strength", 0.0, "rear_left", 0.8))
    ratios = {key: weak[key] / healthy[key] for key in healthy if "strength" in key}
    assert ratios.pop("actuator_strength rear_left") == pytest.approx(0.8, abs=0.03)
    assert list(ratios.values()) == pytest.approx([1.0] * 3, abs=0.03)
