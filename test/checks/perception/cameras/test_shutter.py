"""The readout time of a camera that casts rays, against the twin's renders."""

from contextlib import closing

import mujoco
import numpy as np
import pytest

from gap_monitor.checks.perception.cameras.shutter import (
    RENDER_INTERVAL,
    ShutterEstimator,
    shutter_evidence,
)
from gap_monitor.demo.faults import ActiveFaults
from gap_monitor.demo.ray_camera import RayCamera
from gap_monitor.demo.robots import robot_named
from gap_monitor.monitor.setup import Setup
from gap_monitor.twin.rendering import RenderingError, TwinCameras, View

pytestmark = pytest.mark.slow
VIEW, BANDS = View("front", 128, 96), 12


def estimated(readout, delay=0.0, speed=1.0):
    """The arm swings. Its pictures are taken ``delay`` s before their stamps."""
    setup = Setup.load(robot_named("picker").config)
    model, rng = setup.perception.visual_model, np.random.default_rng(0)
    data, camera = mujoco.MjData(model), RayCamera(model, "front", ActiveFaults())

    def state_at(time):
        state = setup.robot.home.copy()
        state[1:4] += [0.6, 0.25, 0.3] * np.sin(speed * time * np.array([1.7, 1.1, 0.7]))
        return state

    def band(index, time):
        data.qpos[:] = state_at(time + readout * ((index + 0.5) / BANDS - 0.5))[1 : 1 + model.nq]
        mujoco.mj_forward(model, data)
        height = VIEW.height // BANDS
        return camera.picture(data, rng, slice(index * height, (index + 1) * height))

    estimator = ShutterEstimator()
    with closing(TwinCameras(model)) as twin:
        for time in np.arange(0, 24, 0.2):
            real = np.vstack([band(index, time - delay) for index in range(BANDS)])
            try:
                renders = [twin.picture(state_at(time - ago), VIEW) for ago in (0, RENDER_INTERVAL)]
            except RenderingError as error:
                pytest.skip(str(error))
            if (evidence := shutter_evidence(real, *renders)) is not None:
                estimator.add(evidence)
    return estimator.readout


@pytest.mark.parametrize(
    ("readout", "delay"), [(0.0, 0.0), (0.0, 0.02), (0.03, 0.0), (-0.02, 0.01)]
)
def test_the_readout_time_is_recovered_and_a_late_stamp_is_none(readout, delay):
    found = estimated(readout, delay)
    assert found.time == pytest.approx(readout, abs=0.008)
    assert found.error < 0.005


def test_a_still_scene_gives_no_estimate():
    assert estimated(0.03, speed=0.0) is None
