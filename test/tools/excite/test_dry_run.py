"""Trying a motion on the twin."""

import numpy as np

from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.excite.dry_run import DryRun
from rigs.leg import ROOT


def test_a_walking_robot_is_planned_for_in_a_harness():
    dry_run = DryRun(Setup.load(ROOT / "config/quadruped.yaml"), max_speed=2.0)
    assert (dry_run.robot.base, dry_run.robot.model.nv) == (None, 12)
    assert dry_run.is_safe(np.tile(dry_run.limits.rest, (20, 1)))
