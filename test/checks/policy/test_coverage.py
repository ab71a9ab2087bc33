"""What the policy check says that it has judged, and when its alerts may end."""

from dataclasses import replace

import numpy as np
import pytest

from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.policy.findings import _gain_finding
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.recording.opening import open_log
from gap_monitor.signals.requests import OpenAlert, RestoreAlerts
from rigs.bags import EPOCH
from rigs.deployed import deploy
from rigs.leg import JOINTS, MODEL, POLICY, causes, record
from rigs.messages import bag_of, header, message

pytestmark = pytest.mark.usefixtures("undiagnosed")

BALL = '<body name="ball" pos="2 0 0"><freejoint/><geom size=".02"/></body></worldbody>'
FOLLOW_GOAL = {"callable": "policy.py:act", "observation": ["goal", "joint_position"]}


def ticks(rig, log, restored=()):
    setup = rig.setup()
    monitor, frames = (
        offline_monitor(setup),
        open_log(log, setup.config, setup.robot.layout).frames(),
    )
    requests = (RestoreAlerts(tuple(restored)),)
    return [monitor.step(replace(next(frames), requests=requests)), *map(monitor.step, frames)]


def final_alerts(run):
    return list({alert.id: alert for tick in run for alert in tick.alerts}.values())


def blind_spots(run):
    return [str(spot) for spot in run[-1].results["policy"].coverage.blind_spots]


def open_alert(rule, where, estimate=None):
    return OpenAlert(1, rule, rule, where, "", estimate, "", False, False)


def with_a_ball(rig, reads_ball, seen_by_policy=lambda steps: 2.0, scale=1.0):
    """The ball's topic falls silent at 0.5 s, and the knee's scale changes at 1 s."""
    (rig.folder / "leg.xml").write_text(MODEL.replace("</worldbody>", BALL))
    (rig.folder / "policy.py").write_text(
        "def act(o):\n    return o[:2] - 0.3 * o[2:4] + 0.1 * o[4:].sum()\n"
    )
    ball_term = [{"term": "state", "signals": ["ball/position_x"]}] if reads_ball else []
    rig.configure(
        state=[
            "joint_states",
            {"topic": "ball", "type": "PoseStamped", "body": "ball", "rate": 50},
        ],
        command="commands",
        csv=None,
        policy=FOLLOW_GOAL | {"observation": FOLLOW_GOAL["observation"] + ball_term},
    )

    def controller(q, v, goal, memory):
        action = goal - 0.3 * q + 0.1 * seen_by_policy(memory.steps) * reads_ball
        return action * [1, scale if memory.steps > 50 else 1]

    pose = {"position": (2, 0, 0), "orientation": (0, 0, 0, 1)}
    ball = [
        message("/ball", "geometry_msgs/PoseStamped", time, header=header(time), pose=pose)
        for time in np.arange(0, 0.5, 0.02)
    ]
    return ticks(rig, bag_of(rig.folder, deploy(controller, 2.5) + ball))


@pytest.mark.parametrize("reads_ball", [False, True])
def test_a_hidden_object_does_not_blind_the_check(rig, reads_ball):
    run = with_a_ball(rig, reads_ball, scale=0.7)
    assert [(alert.cause, alert.where) for alert in final_alerts(run)] == [("action_scale", "knee")]
    assert blind_spots(run) == []


def test_a_policy_with_samples_that_do_not_get_here_is_a_blind_spot(rig):
    run = with_a_ball(rig, True, seen_by_policy=lambda steps: 2.0 + 0.1 * max(0, steps - 24))
    assert final_alerts(run) == []
    (spot,) = blind_spots(run)
    assert "recent messages on ball" in spot
    assert Scope.POLICY not in run[-1].results["policy"].coverage.judged


def test_a_policy_without_its_goal_is_a_blind_spot_and_a_fed_one_is_not(rig):
    run = ticks(rig.configure(policy=POLICY), rig.log(record(1)))
    assert not any(tick.results["policy"].coverage.blind_spots for tick in run[3:])
    del rig.settings["csv"]["goal"]
    (spot,) = blind_spots(ticks(rig.configure(), rig.log(record(1))))
    assert "goal hip/position" in spot


def resting_then_moving(rig, scale, start=0.0):
    """The actions are large until 1 s, about zero until 5.5 s, and then large again."""
    (rig.folder / "policy.py").write_text("def act(o):\n    return o[:2] - 0.01 * o[2:]\n")
    modes = {"harness": {"checks": "policy"}}
    rig.configure(policy=FOLLOW_GOAL, modes=modes, state="joint_states", command="commands")

    def goal_at(step):
        return np.full(2, 0.0 if 50 <= step < 275 else 0.5)

    def controller(q, v, goal, memory):
        return (goal_at(memory.steps) - 0.01 * q) * [1, scale if memory.steps < 275 else 1]

    sent = [m for m in deploy(controller, 10) if m.topic != "/goal"]
    times = [(m.time - EPOCH) / 1e9 for m in sent if m.topic == "/commands"]
    sent += [
        message("/goal", "sensor_msgs/JointState", time, name=JOINTS, position=goal_at(step))
        for step, time in enumerate(times)
    ]
    return bag_of(rig.folder, [m for m in sent if m.time >= EPOCH + start * 1e9])


def test_a_wrong_scale_stays_open_while_the_actions_are_near_zero(rig):
    (alert,) = final_alerts(ticks(rig, resting_then_moving(rig, 0.7)))
    assert alert.cause == "action_scale"
    assert alert.end == pytest.approx(9.25, abs=0.2)


def test_a_restored_alert_waits_for_actions_that_would_show_it(rig):
    log = resting_then_moving(rig, 1.0, start=1.5)
    (alert,) = final_alerts(ticks(rig, log, [open_alert("action_scale", "knee", 0.7)]))
    assert alert.end == pytest.approx(7.75, abs=0.2)


@pytest.mark.parametrize("rule", ["policy_error", "control_rate", "observation"])
def test_a_restored_alert_does_not_end_before_commands_come(rig, rule):
    where = {"policy_error": "monitor", "control_rate": "commands"}.get(rule, "knee")
    rows = record(8)
    rig.configure(policy=POLICY)
    text = rig.log(rows).read_text().splitlines()
    for i in range(1, 351):
        cells = text[i].split(",")
        text[i] = ",".join([*cells[:7], "", "", *cells[9:]])
    (rig.folder / "late.csv").write_text("\n".join(text))
    (alert,) = final_alerts(ticks(rig, rig.folder / "late.csv", [open_alert(rule, where)]))
    assert 4.4 < alert.end < 8


def test_a_policy_error_ends_in_the_harness_once_the_policy_runs_again(rig):
    code = (rig.folder / "policy.py").read_text()
    flaky = "\nsound, calls = act, []\ndef act(o):\n    calls.append(1)\n"
    flaky += "    assert len(calls) > 10\n    return sound(o)\n"
    (rig.folder / "policy.py").write_text(code + flaky)
    result = rig.configure(policy=POLICY, modes={"harness": {}}).replay(record(2))
    assert causes(result) == ["policy_error"]
    assert result["alerts"][0]["end"] == pytest.approx(1.2, abs=0.1)


def test_a_gain_that_was_not_sent_does_not_hide_a_wrong_one():
    trained = {"hip/kp": 20.0, "knee/kp": 10.0}
    finding = _gain_finding(np.array([np.nan, 15.0]), trained)
    assert (finding.where, finding.estimate) == ("knee", 1.5)
    assert _gain_finding(np.array([np.nan, 10.0]), trained) is None
