"""The Go1's and the G1's published policies, deployed as they really are."""

import struct
from functools import cache

import mujoco
import numpy as np
import onnxruntime
import pytest
import yaml

from gap_monitor import replay
from gap_monitor.demo.robots import EPOCH, simulate
from gap_monitor.diagnosis import jobs
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.replay.baseline import learn_baseline
from gap_monitor.tools.replay.run import replay_log
from rigs import go1
from rigs.leg import ROOT, causes
from rigs.messages import bag_of, message

G1 = ROOT / "test/field/policy_g1_unitree.yaml"


@cache
def go1_messages(cause):
    return list(simulate(go1.Go1(go1.Go1.plan(cause, 0), seed=3), 9))


@pytest.mark.parametrize("start", [0, 4.321])
@pytest.mark.parametrize("cause", ["none", "action_scale"])
def test_a_monitor_started_at_any_moment_on_a_go1(data, undiagnosed, cause, start):
    setup = Setup.load(go1.CONFIG, go1.OVERRIDES)
    stream = [sent for sent in go1_messages(cause) if sent[1] >= EPOCH + start * 1e9]
    result = replay_log(setup, StreamLog(stream, 9, setup.config, setup.robot.layout)).to_json()
    alerts = [(a["cause"], a["where"], round(a["estimate"], 2)) for a in result["alerts"]]
    assert alerts == ([] if cause == "none" else [(cause, "RL_thigh_joint", 0.8)])
    assert result["policy"]["steps"] > 200


TERMS = yaml.safe_load(go1.CONFIG.read_text())["policy"]["observation"]


@pytest.mark.parametrize(
    "terms",
    [[TERMS[1], TERMS[0], *TERMS[2:]], [*TERMS[:-1], {"term": "goal", "scale": [0, 1, 1]}]],
    ids=["two blocks swapped", "a goal's axis scaled by zero"],
)
def test_a_wrong_observation_is_named_from_the_commands_alone(data, undiagnosed, tmp_path, terms):
    lines = (go1.FOLDER / "walk_simulated.csv").read_text().splitlines()
    (tmp_path / "walk.csv").write_text("\n".join(lines[:120]))
    result = replay(go1.CONFIG, tmp_path / "walk.csv", overrides={"policy.observation": terms})
    assert causes(result) == ["observation"]


def test_a_payload_on_the_go1_is_named(data, monkeypatch):
    """benchmarks/faults plants the other causes."""
    setup = Setup.load(go1.CONFIG, go1.OVERRIDES)
    monkeypatch.setattr(jobs, "find_standing_gaps", lambda *_, **__: [])
    log = StreamLog(simulate(go1.Go1((), 3, run=1), 30), 30, setup.config, setup.robot.layout)
    setup = learn_baseline(setup, [log.frames()])[0]
    (fault,) = go1.Go1.plan("payload", 3.5)
    log = StreamLog(simulate(go1.Go1([fault], 3), 7), 7, setup.config, setup.robot.layout)
    alert = replay_log(setup, log).to_json()["alerts"][-1]
    assert "payload" in [alert["cause"], *alert["rivals"]]
    assert (alert["where"], alert["estimate"]) == (fault.where, pytest.approx(fault.size, rel=0.25))


def g1_observation(q, v, stick, pose, action):
    gravity = np.empty(3)
    mujoco.mju_rotVecQuat(gravity, np.array([0, 0, -1.0]), q[3:7] * np.array([1, -1, -1, -1.0]))
    terms = [v[3:6], gravity, np.minimum(stick, 1), q[7:] - pose, v[6:], action]
    return np.concatenate(terms).astype(np.float32)[None]


def g1_traffic(folder, kp_factor):
    """As Unitree's controller runs it: the gamepad smoothed, and each command sent again."""
    deploy = yaml.safe_load((folder / "deploy.yaml").read_text())
    pose = np.array(deploy["default_joint_pos"])
    scale = deploy["actions"]["JointPositionAction"]["scale"]
    kp, kd = np.array(deploy["stiffness"]), deploy["damping"]
    session = onnxruntime.InferenceSession(str(folder / "policy.onnx"))
    model = Setup.load(G1).robot.model
    model.opt.timestep = 0.002
    data = mujoco.MjData(model)
    data.qpos[2] = 0.79
    data.qpos[7:] = pose
    action = np.zeros(29)
    stick = np.zeros(3)
    for i in range(1500):
        time = i / 500
        q, v = data.qpos.astype(np.float32), data.qvel.astype(np.float32)
        forward = min(0.6 * time, 1.2)
        right = 0.3 * np.sin(4 * time)
        pushed = np.array([forward, 0, -right])
        pushed[np.abs(pushed) < 0.01] = 0.0
        for _ in range(2):  # The gamepad's filter runs at 1 kHz.
            stick += 0.03 * (pushed - stick)
        if i % 10 == 0:
            (actions,) = session.run(None, {"obs": g1_observation(q, v, stick, pose, action)})
            action = actions[0]
        target = pose + scale * action

        state = {"tick": 2 * i + 1, "imu_state": (q[3:7], v[3:6])}
        state["motor_state"] = [(1, *motor) for motor in zip(q[7:], v[6:], strict=True)]
        state["wireless_remote"] = list(struct.pack("<4x5f", 0, right, 0, 0, forward))
        servos = zip(target, kp * kp_factor, kd, strict=True)
        sent = [(1, position, 0.0, 0.0, *gains) for position, *gains in servos]
        yield message("/lowstate", "unitree_hg/LowState", time, **state)
        yield message("/lowcmd", "unitree_hg/LowCmd", time + 1e-4, motor_cmd=sent)
        data.ctrl[:] = kp * target
        mujoco.mj_step(model, data)


@pytest.mark.parametrize("kp_factor", [1.0, 1.5])
def test_the_g1_on_lowstate_and_lowcmd_with_its_gamepad(data, undiagnosed, tmp_path, kp_factor):
    result = replay(
        G1, bag_of(tmp_path, g1_traffic(data / "policy_g1_unitree", kp_factor), schemas=False)
    )
    alerts = [(alert["cause"], round(alert["estimate"], 2)) for alert in result["alerts"]]
    assert alerts == ([] if kp_factor == 1 else [("gains", 1.5)])
    assert result["policy"]["steps"] > 140
    assert result["policy"]["rms"] < 1e-3
    assert result["episodes"][0]["shadow"] == "policy"
