"""The registry of what can differ on a robot, and adding to it."""

import importlib
import pkgutil
from dataclasses import replace

import numpy as np
import pytest

from gap_monitor.alerts.alert import Kind
from gap_monitor.alerts.causes import CAUSES, Cause, Label
from gap_monitor.alerts.rules import ALL_RULES, CAUSE_LABELS, diagnosed_rule
from gap_monitor.monitor.setup import Setup
from gap_monitor.twin import parameters
from gap_monitor.twin.parameters import registry
from gap_monitor.twin.parameters.adjusting import adjustable_robot
from gap_monitor.twin.parameters.group import QuantityGroup
from gap_monitor.twin.parameters.hypothesis import Hypothesis
from gap_monitor.twin.parameters.joints import JOINT_MECHANICS
from gap_monitor.twin.parameters.places import RobotContext
from gap_monitor.twin.parameters.scenario import Window
from gap_monitor.twin.parameters.variables import model_entry
from rigs.leg import ROOT, record


def all_groups():
    names = [module.name for module in pkgutil.iter_modules(parameters.__path__)]
    modules = [importlib.import_module(f"{parameters.__name__}.{name}") for name in names]
    members = [member for module in modules for member in vars(module).values()]
    return {member for member in members if isinstance(member, QuantityGroup)}


def hypotheses_at_rest(setup):
    robot, layout = setup.robot, setup.robot.layout
    times = np.arange(3) * 10**7
    window = Window(
        ticks=times,
        states=np.tile(robot.home, (3, 1)),
        times=times,
        rows=np.zeros((3, len(layout.state))),
        command_times=times,
        commands=np.zeros((3, len(layout.command))),
    )
    context = RobotContext(setup.config, robot, measured=layout.state, window=window)
    return registry.hypotheses(context, layout.joints)


@pytest.fixture(scope="module", params=["arm", "quadruped", "drone", "forklift"])
def demo(request):
    return Setup.load(ROOT / f"config/{request.param}.yaml")


def test_every_declared_cause_has_a_wording():
    causes = {entry.cause for group in all_groups() for entry in group.declarations} - {""}
    assert causes <= set(CAUSE_LABELS)
    assert causes - set(CAUSES) == {"sensor_frozen"}  # The stream checks find and word it.
    assert set(CAUSES) - causes == {"localization"}  # Told by its form, with no hypothesis.


def test_every_group_is_known_to_the_registry():
    assert all_groups() == {g for g in vars(registry).values() if isinstance(g, QuantityGroup)}


def test_every_hypothesis_has_a_wording_and_a_place(demo):
    for hypothesis in hypotheses_at_rest(demo):
        assert hypothesis.cause in CAUSES
        assert hypothesis.where


def test_no_parameter_or_axis_is_listed_twice(demo):
    robot = adjustable_robot(demo.config, demo.robot)
    effort = np.zeros(robot.model.nv)
    names = [
        p.name for p in registry.fit_parameters(demo.config, robot, effort, robot.layout.state)
    ]
    axes = [(axis.cause, axis.where) for axis in registry.stress_axes(demo.config, demo.robot)]
    assert len(set(names)) == len(names)
    assert len(set(axes)) == len(axes)


def test_the_names_that_users_files_hold(rig):
    setup = rig.setup()
    keys = [hypothesis.key for hypothesis in hypotheses_at_rest(setup)]
    stored_keys = [
        "command_delay commands",
        "geometry lower",
        "joint_friction knee",
        "drag knee",
        "inertia knee",
        "external_force knee",
        "sensor_bias knee",
        "sensor_drift knee",
        "sensor_scale knee",
        "sensor_delay knee",
        "actuator_strength knee",
        "actuator_strength knee unseen",
        "actuator_lag knee",
        "saturation knee",
        "gains knee",
        "sensor_bias knee zero",
        "backlash knee",
        "geometry lower",
        "actuator_strength upper all",
        "gains upper all",
        "payload upper",
        "payload lower",
        "external_force lower",
    ]
    assert [key for key in keys if key in stored_keys] == stored_keys  # New ones may come between.
    robot = adjustable_robot(setup.config, setup.robot)
    fitted = registry.fit_parameters(setup.config, robot, np.zeros(2), robot.layout.state)
    stored_names = [
        "command_delay",
        "knee/friction",
        "knee/damping",
        "knee/armature",
        "knee/zero_offset",
        "knee/kp",
        "knee/kd",
        "knee/lag",
        "lower/mass",
        "lower/com_x",
        "lower/com_y",
        "lower/com_z",
        "lower/inertia",
        "knee/sensor_offset",
    ]
    assert [p.name for p in fitted if p.name in stored_names] == stored_names


def add_cause(monkeypatch, name, cause):
    """What an entry in ``CAUSES`` does as the package is imported."""
    monkeypatch.setitem(CAUSES, name, cause)
    rule = replace(ALL_RULES[diagnosed_rule(Kind.CHANGE, "drag")], cause=name)
    monkeypatch.setitem(ALL_RULES, diagnosed_rule(Kind.CHANGE, name), rule)


@pytest.mark.slow
def test_a_new_declaration_is_diagnosed(rig, monkeypatch):
    """The example in docs/architecture.md."""
    cause = Cause(
        label=Label.DYNAMICS,
        text="{where} has a spring of {size:.1f} {unit}",
        remedy="",
        told_apart_by="",
    )
    add_cause(monkeypatch, "joint_spring", cause)
    monkeypatch.setattr(JOINT_MECHANICS, "declarations", list(JOINT_MECHANICS.declarations))

    @JOINT_MECHANICS.declare("joint_spring")
    def spring(joint):
        stiffness = model_entry(joint, "jnt_stiffness", joint.id, joint.stiffness_unit)
        yield Hypothesis.additive(stiffness, step=0.1 * joint.peak_effort)

    def add_spring(model, data, time):
        model.jnt_stiffness[1] = 1.0 if time >= 1.5 else 0.0

    (alert,) = rig.replay(record(5, alter=add_spring), baseline=rig.baseline())["alerts"]
    assert (alert["cause"], alert["where"], alert["unit"]) == ("joint_spring", "knee", "N m/rad")
    assert alert["estimate"] == pytest.approx(1.0, rel=0.1)


def test_a_joint_that_stands_still_is_not_tried_for_its_sign_or_zero(rig):
    setup = rig.setup()
    robot, times = setup.robot, np.arange(3) * 10**7
    rows = np.zeros((3, len(robot.layout.state)))
    rows[:, robot.layout.state.index("hip/position")] = [0, 0.1, 0.2]
    window = Window(times, np.tile(robot.home, (3, 1)), times, rows, times, np.ones((3, 2)))
    context = RobotContext(setup.config, robot, np.ones(robot.model.nv), robot.layout.state, window)
    tried = registry.first_run_hypotheses(context, ["hip", "knee"])
    of_frames = {h.key for h in tried if h.cause in ("sensor_bias", "sensor_scale")}
    assert of_frames == {"sensor_bias hip zero", "sensor_scale hip reversed"}
