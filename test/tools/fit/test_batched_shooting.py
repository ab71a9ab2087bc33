"""Shooting in one call to MuJoCo, against the step twin."""

import numpy as np

from gap_monitor.recording.opening import open_logs
from gap_monitor.tools.fit.batched_shooting import BatchedShooting
from gap_monitor.tools.fit.rollouts import roll_out
from gap_monitor.tools.fit.sampling import choose_windows
from gap_monitor.tools.fit.segments import cut_segments
from gap_monitor.twin.parameters.adjusting import adjustable_robot
from gap_monitor.twin.residuals import POSITION, RESIDUAL, VELOCITY
from rigs.leg import record


def test_a_batch_of_windows_errs_as_the_step_twin_does(rig, monkeypatch):
    monkeypatch.setattr(BatchedShooting, "HORIZONS", 1)
    setup = rig.setup("twin.command_delay=0.01")
    config, robot = setup.config, adjustable_robot(setup.config, setup.robot)
    (log,) = open_logs([rig.log(record(2, mass=1.5))], config, robot.layout)
    (segment,) = cut_segments(config, robot.layout, 0, log.frames(), {})
    rollout = roll_out(config, robot, segment)
    none_excluded = np.zeros(len(segment.ticks), bool)
    windows = choose_windows([rollout], [none_excluded], horizons=1, max_windows=100)
    shooting = BatchedShooting(config, robot, [segment], [rollout], windows)

    last_rows = np.flatnonzero(np.diff(shooting.window_of_row, append=-1))
    errors = shooting.errors(robot)[last_rows]
    expected = rollout.comparisons[[window.first + 1 for window in windows], RESIDUAL]
    is_motion = np.isin(robot.kinds, (POSITION, VELOCITY))
    assert len(windows) > 40
    np.testing.assert_allclose(errors[:, is_motion], expected[:, is_motion], atol=1e-6)
