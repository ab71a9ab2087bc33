"""The PyBullet robots: near enough to their models to be units of them, with faults as stated."""

import mujoco
import numpy as np
import pytest

from benchmarks.verdicts.simulated import Simulated
from gap_monitor.demo.faults import Fault
from gap_monitor.monitor.setup import Setup


@pytest.fixture
def plants(data):
    pytest.importorskip("pybullet", reason="needs PyBullet: make test-data")
    from rigs.bullet.go1 import BulletGo1
    from rigs.bullet.panda import BulletPanda

    return {"go1": BulletGo1, "panda": BulletPanda}


def readings(plant_type, seconds, *faults):
    """The setup, and a run's readings (samples,) by the name of each signal."""
    setup = Setup.load(plant_type.CONFIG, plant_type.OVERRIDES)
    frames = Simulated(plant_type, 0, 0, seconds, faults).frames(setup)
    rows = np.concatenate([frame.state.rows for frame in frames])
    return setup, dict(zip(setup.robot.layout.state, rows.T, strict=True))


def test_the_go1_walks_upright(plants):
    _, signals = readings(plants["go1"], 5)
    assert np.nanmax(np.abs([signals["base/orientation_x"], signals["base/orientation_y"]])) < 0.2
    assert np.nanmax(np.abs(signals["base/linear_velocity_x"])) > 0.2
    assert np.nanmax(np.abs(signals["FR_calf_joint/velocity"][100:])) > 2


def test_the_two_engines_agree_on_the_pandas_weight(plants):
    plant_type = plants["panda"]
    model = Setup.load(plant_type.CONFIG).robot.model
    plant, data = plant_type(model), mujoco.MjData(model)
    data.qpos[:] = plant.HOME + np.random.default_rng(0).uniform(-1, 1, model.nq)
    mujoco.mj_forward(model, data)
    plant.sense(0, data.qpos, data.qvel)
    assert plant.feedforward == pytest.approx(data.qfrc_bias, abs=1e-3)


def test_a_payload_and_a_weak_motor_take_the_effort_that_they_should(plants):
    plant_type = plants["panda"]

    def mean_effort(*faults):
        return readings(plant_type, 2, *faults)[1]["joint4/effort"][50:].mean()

    healthy = mean_effort()
    weak = mean_effort(Fault("actuator_strength", 0, "joint4", 0.75))
    assert weak == pytest.approx(healthy / 0.75, abs=plant_type.FRICTION[3])
    # The load hangs between 0.3 and 0.7 m in front of the elbow.
    assert 0.3 < (mean_effort(Fault("payload", 0, "link7", 2.0)) - healthy) / (2.0 * 9.81) < 0.7
