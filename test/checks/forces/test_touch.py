"""Faults of force and touch, on robots in PyBullet."""

import pytest

from benchmarks.verdicts.simulated import Simulated
from gap_monitor.checks.forces.checks import TouchCheck
from gap_monitor.demo.faults import Fault
from gap_monitor.diagnosis import jobs
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.monitor.summary import final_alerts
from gap_monitor.tools.replay.baseline import learn_baseline
from gap_monitor.utils.state import dump_state, restore_state

pytestmark = pytest.mark.usefixtures("undiagnosed")


def learned(plant, seconds, folder, overrides=()):
    """The plant and its setup, with a baseline that has been through its file."""
    setup = Setup.load(plant.CONFIG, (*plant.OVERRIDES, *overrides))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jobs, "find_standing_gaps", lambda *_, **__: [])
        fitted, _ = learn_baseline(setup, [Simulated(plant, 0, 0, seconds).frames(setup)])
    fitted.save_baseline(folder / "baseline.json")
    return plant, setup.with_baseline(folder / "baseline.json")


@pytest.fixture(scope="module")
def picker(data, tmp_path_factory):
    pytest.importorskip("pybullet", reason="needs PyBullet: make test-data")
    from rigs.bullet.picker import BulletPicker

    return learned(BulletPicker, 22, tmp_path_factory.mktemp("picker"))


@pytest.fixture(scope="module")
def go1(data, tmp_path_factory):
    pytest.importorskip("pybullet", reason="needs PyBullet: make test-data")
    from rigs.bullet.feeling_go1 import FeelingGo1

    return learned(FeelingGo1, 12, tmp_path_factory.mktemp("go1"))


def alerts_of(robot, seconds, *faults):
    """Those that have a cause. Without the diagnosis, only the sensors of force give one."""
    plant, setup = robot
    monitor = offline_monitor(setup)
    frames = Simulated(plant, 0, 3, seconds, faults).frames(setup)
    alerts = final_alerts([alert for frame in frames for alert in monitor.step(frame).alerts])
    restored = offline_monitor(setup).check(TouchCheck).state
    restore_state(restored, saved := dump_state(monitor.check(TouchCheck).state))
    assert str(dump_state(restored)) == str(saved)
    return [alert for alert in alerts if alert.cause != "unknown"]


@pytest.mark.xdist_group("picker")
class TestGrasping:
    def test_the_baseline_weighs_the_tool_and_the_part(self, picker):
        wrench = picker[1].baseline.forces.wrenches["wrist_sensor"]
        assert wrench.tool.mass == pytest.approx(0.45, rel=0.05)
        assert wrench.usual_mass == pytest.approx(0.15, rel=0.2)

    def test_healthy_grasps_are_quiet(self, picker):
        assert alerts_of(picker, 15) == []

    @pytest.mark.parametrize(
        ("fault", "where", "size"),
        [
            (Fault("sensor_bias", 1.0, "force_y", 1.5), "wrist_sensor", 1.5),
            (Fault("sensor_frozen", 4.5, "left_pad", 1), "left_pad", None),
            (Fault("payload", 1.0, "part", 0.15), "wrist_sensor", 0.15),
        ],
    )
    def test_a_fault_is_named_at_its_sensor(self, picker, fault, where, size):
        (alert,) = alerts_of(picker, 7, fault)
        assert (alert.cause, alert.where) == (fault.cause, where)
        assert alert.estimate == (size and pytest.approx(size, rel=0.3))

    def test_a_small_bias_keeps_its_name_through_later_grasps(self, picker):
        (alert,) = alerts_of(picker, 18, Fault("sensor_bias", 1.0, "force_z", 1.1))
        assert alert.cause == "sensor_bias"

    @pytest.mark.parametrize("start", [1.0, 4.5])
    def test_a_slip_is_named_before_the_lift_and_after_it(self, picker, start):
        (alert,) = alerts_of(picker, 7, Fault("slip", start, "pads", 0.03))
        assert alert.cause == "slip"


@pytest.mark.xdist_group("picker")
def test_a_dead_pad_does_not_make_its_partner_stuck_where_the_twin_has_no_object(picker, tmp_path):
    plant, _ = picker
    untracked = learned(plant, 15, tmp_path, plant.WITHOUT_TRACKER)
    (alert,) = alerts_of(untracked, 8, Fault("sensor_frozen", 0.0, "left_pad", 1))
    assert (alert.cause, alert.where) == ("sensor_frozen", "left_pad")


@pytest.mark.xdist_group("feeling_go1")
@pytest.mark.parametrize(
    ("fault", "size"),
    [
        (Fault("sensor_frozen", 2.0, "FL", 1), None),
        (Fault("sensor_delay", 2.0, "RR", 0.07), 0.07),
        (Fault("sensor_scale", 0.0, "RL", 0.5), 0.5),
        (Fault("payload", 2.0, "trunk", 2.5), 2.5),
        (Fault("surface_friction", 2.0, "floor", 0.15), None),
    ],
)
def test_a_walking_robots_feet(go1, fault, size):
    (alert,) = alerts_of(go1, 7, fault)
    assert (alert.cause, alert.where) == (fault.cause, fault.where)
    assert alert.estimate == (size and pytest.approx(size, rel=0.3))
