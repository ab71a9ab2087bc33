"""A robot that is its own model has no gap, and a failed shadow twin is tested again."""

import mujoco
import numpy as np
import pytest

from gap_monitor import Engine
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.shadow import ShadowTwin
from rigs.bags import leg_messages, write_bag
from rigs.leg import COLUMNS, CONFIG, JOINTS, MODEL, POLICY, column, record

pytestmark = pytest.mark.usefixtures("undiagnosed")
WITHOUT_GOAL = {key: CONFIG["csv"][key] for key in ("state", "command")}
ON_COMMANDS = {"duration": 1, "collision": "command.hip/position > 0.2"}


def gaps(result):
    """The largest gap of each metric, as a share of its real value."""
    shares = {}
    for episode in result["episodes"]:
        for name, metric in episode["metrics"].items():
            if metric["gap"] is not None:
                share = abs(metric["gap"]) / (abs(metric["real"]) or 1)
                shares[name] = max(shares.get(name, 0), share)
    return shares


@pytest.mark.parametrize("delay", [0, 3])
def test_a_perfect_robot_has_no_gap_on_its_commands(rig, delay):
    twin = {"horizon": 0.04, "command_delay": delay / 100}
    rig.configure(goal=None, csv=WITHOUT_GOAL, episodes=ON_COMMANDS, twin=twin)
    shares = gaps(rig.replay(record(3, noise=0, delay=delay)))
    assert {"tracking_error", "final_error", "energy", "collisions"} <= shares.keys()
    assert max(shares.values()) < 1e-4, shares


def test_a_perfect_robot_has_no_gap_at_a_rate_that_its_samples_do_not_fit(rig):
    rig.configure(goal=None, csv=WITHOUT_GOAL, episodes=ON_COMMANDS, rate=30, twin={})
    shares = gaps(rig.replay(record(3, noise=0)))
    assert max(shares.values()) < 1e-4, shares


def feed(engine, rows, calls):
    """Feed every other row, first making the call for its tick if there is one."""
    records, alerts = [], {}
    for tick, row in enumerate(rows[::2]):
        cells = dict(zip(COLUMNS, row.tolist(), strict=True))
        calls.get(tick, lambda: None)()
        state = {
            f"{joint}/{quantity}": cells[f"{prefix}_{joint}"]
            for joint in JOINTS
            for prefix, quantity in (("q", "position"), ("v", "velocity"))
        }
        sent, goal = (
            {f"{joint}/position": cells[f"{prefix}_{joint}"] for joint in JOINTS}
            for prefix in ("u", "goal")
        )
        result = engine.step(cells["time"], state, sent, goal)
        records += result["episodes"]
        alerts |= {alert["id"]: alert for alert in result["alerts"]}
    return {"episodes": records + engine.finish(), "alerts": list(alerts.values())}


def test_a_slow_sensor_is_no_gap(rig):
    rows = record(4, noise=0)
    of_knee = [column(name) for name in ("q_knee", "v_knee", "tau_knee")]
    rows[np.ix_(np.arange(len(rows)) % 6 > 0, of_knee)] = np.nan
    log = rig.log(rows)
    log.write_text(log.read_text().replace("nan", ""))
    shares = gaps(rig.replay(log))
    assert max(shares.values()) < 1e-3, shares


@pytest.mark.parametrize("latency", [0, 1000])
def test_a_perfect_robot_has_no_gap_under_its_policy(rig, latency):
    """``latency`` is the ns by which a command is stamped after the state that it answers."""
    rig.configure(policy=POLICY, episodes=ON_COMMANDS)
    messages = [
        message._replace(time=message.time + latency * (message.topic == "/commands"))
        for message in leg_messages(record(3, noise=0))
    ]
    shares = gaps(rig.replay(write_bag(rig.folder / "bag", messages)))
    assert {"action_jerk", "collisions", "recovery_time"} <= shares.keys()
    assert max(shares.values()) < 1e-3, shares


def test_a_perfect_robot_under_torque_commands_has_no_gap_in_energy(rig):
    motors = '<actuator><motor joint="hip"/><motor joint="knee"/></actuator></mujoco>'
    text = MODEL.partition("<actuator>")[0] + motors
    (rig.folder / "leg.xml").write_text(text)
    model = mujoco.MjModel.from_xml_string(text)
    data, rows = mujoco.MjData(model), []
    for tick in range(100):
        data.ctrl[:] = 0.5 * np.sin([0.4 * tick, 0.7 * tick])
        rows.append([tick / 50, *data.qpos, *data.qvel, 0, 0, *data.ctrl, 0, 0])
        mujoco.mj_step(model, data, 10)
    state = {"{joint}/position": "q_{joint}", "{joint}/velocity": "v_{joint}"}
    csv = {"state": state, "command": {"{joint}/effort": "u_{joint}"}}
    rig.configure(goal=None, csv=csv, state={"topic": "joint_states", "rate": 50})
    shares = gaps(rig.replay(np.array(rows)))
    assert {"energy", "peak_effort"} <= shares.keys()
    assert max(shares.values()) < 1e-4, shares


@pytest.mark.parametrize(("verdict", "expected"), [("", (0, 0)), ("failure", (0, 1))])
def test_the_twin_gets_overtime_only_once_the_robot_is_judged(rig, verdict, expected):
    episodes = {"continuous": False, "success": "distance(*/position, goal) < 0.15"}
    engine = Engine(rig.configure(policy=POLICY, episodes=episodes).config, allow_code=True)
    calls = {35: lambda: engine.start_episode("cut"), 38: lambda: engine.end_episode(verdict)}
    (only,) = feed(engine, record(1, noise=0), calls)["episodes"]
    assert (only["metrics"]["success"]["real"], only["metrics"]["success"]["sim"]) == expected


@pytest.mark.parametrize("episode_ends", [True, False])
@pytest.mark.parametrize("recovers", [True, False])
def test_a_failed_twin_clears_without_a_new_episode_once_it_runs(
    rig, monkeypatch, episode_ends, recovers
):

    advance = ShadowTwin.advance

    def failing(twin, time, *inputs):
        if time > 0.5e9 and (time < 0.8e9 or not recovers):
            raise DivergedError("planted")
        advance(twin, time, *inputs)

    monkeypatch.setattr(ShadowTwin, "advance", failing)
    rig.configure(policy=POLICY, episodes={"continuous": False, "duration": 60})
    engine = Engine(rig.config, allow_code=True)
    calls = {10: engine.start_episode} | ({30: engine.end_episode} if episode_ends else {})
    result = feed(engine, record(6), calls)
    (alert,), (episode,) = result["alerts"], result["episodes"]
    assert alert["cause"] == "twin_diverged"
    assert 2.7 < alert["end"] < 6 if recovers else alert["end"] is None
    assert "planted" in episode["shadow_error"]
    assert episode["metrics"]["peak_speed"]["sim"] is None
