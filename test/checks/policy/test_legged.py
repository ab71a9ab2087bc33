"""The Go1's and the G1's published policies, deployed as they really are."""

from functools import cache

import numpy as np
import pytest
import yaml

from gap_monitor import replay
from gap_monitor.demo.robots import EPOCH, simulate
from gap_monitor.diagnosis import jobs
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.builder import build_monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.replay.baseline import learn_baseline
from gap_monitor.tools.replay.run import replay_log
from rigs import g1, go1
from rigs.leg import causes
from rigs.messages import bag_of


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


def test_commands_that_are_not_the_policys_cost_a_bounded_number_of_inferences(
    data, undiagnosed, monkeypatch
):
    setup, rng, inferences = Setup.load(go1.CONFIG, go1.OVERRIDES), np.random.default_rng(0), []
    monitor = build_monitor(setup, executor=None, sensor_watch=None)
    step = setup.policy.step
    monkeypatch.setattr(setup.policy, "step", lambda *given: inferences.append(1) or step(*given))
    for frame in StreamLog(go1_messages("none"), 9, setup.config, setup.robot.layout).frames():
        frame.command.rows[:] += rng.normal(0, 0.05, frame.command.rows.shape)
        monitor.step(frame)
        if frame.time < 5e9:
            inferences.clear()
    assert "observation" in [alert.cause for alert in monitor.alerts.open]
    assert len(inferences) < 15 * 4 * setup.config.rate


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


@pytest.mark.parametrize("kp_factor", [1.0, 1.5])
def test_the_g1_on_lowstate_and_lowcmd_with_its_gamepad(data, undiagnosed, tmp_path, kp_factor):
    result = replay(g1.CONFIG, bag_of(tmp_path, g1.traffic(3, kp_factor), schemas=False))
    alerts = [(alert["cause"], round(alert["estimate"], 2)) for alert in result["alerts"]]
    assert alerts == ([] if kp_factor == 1 else [("gains", 1.5)])
    assert result["policy"]["steps"] > 140
    assert result["policy"]["rms"] < 1e-3
    assert result["episodes"][0]["shadow"] == "policy"
