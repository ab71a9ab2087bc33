"""Each feature of a contract, against a controller that was written without the monitor's code."""

import re

import numpy as np
import pytest

from gap_monitor import InputError
from rigs.deployed import deploy, save_network
from rigs.leg import causes
from rigs.messages import bag_of

pytestmark = pytest.mark.usefixtures("undiagnosed")

PLAIN = ["joint_position", {"term": "joint_velocity", "scale": 0.1}, "goal", "last_action"]


def plain(q, v, goal, memory):
    return np.concatenate([q, 0.1 * v, goal, memory.action])


def stacked(order):
    return lambda q, v, goal, m: order(m.stacked(q, 0.1 * v, goal, m.action)).ravel()


def gait(period):
    def observe(q, v, goal, memory):
        angles = 2 * np.pi * (memory.steps * 0.02 / period + np.array([0, 0.5]))
        return np.concatenate([plain(q, v, goal, memory), np.cos(angles), np.sin(angles)])

    return observe


GAIT = [*PLAIN, {"term": "gait_phase", "period": 0.7, "phases": [0, 0.5], "order": "cos_sin"}]
#: The contract, the network's width, the observation, and the command for an action.
FEATURES = {
    "plain": ({}, 8, plain, None),
    "history by term": ({"history": 3}, 24, stacked(lambda h: h.transpose(1, 0, 2)), None),
    "history by time, newest first": (
        {"history": 3, "history_layout": "by_time", "history_order": "newest_first"},
        24,
        stacked(lambda h: h[::-1]),
        None,
    ),
    "gait phase": ({"observation": GAIT}, 12, gait(0.7), None),
    "clips, order and a constant": (
        {
            "joints": ["knee", "hip"],
            "default_pose": {"hip": 0.2},
            "action_clip": 0.4,
            "command_clip": {"high": {"hip": 0.3}},
            "observation": [
                {"term": "joint_position", "clip": [-0.1, 0.2], "scale": [2, -3]},
                {"term": "constant", "value": [1, 2]},
                {"term": "state", "signals": ["hip/velocity", "hip/position"]},
                "last_action",
            ],
        },
        8,
        lambda q, v, goal, m: np.concatenate(
            [
                np.clip(q[::-1] - [0, 0.2], -0.1, 0.2) * [2, -3],
                [1, 2, v[0], q[0]],
                np.clip(m.action, -0.4, 0.4),
            ]
        ),
        lambda a, q, m: np.minimum(np.clip(a[::-1], -0.4, 0.4) + np.array([0.2, 0]), [0.3, 9]),
    ),
    "relative to the state": (
        {"relative_to": "state", "action_scale": 0.3},
        8,
        plain,
        lambda a, q, m: q + 0.3 * a,
    ),
    "relative to the command": (
        {"relative_to": "command", "action_scale": 0.02},
        8,
        plain,
        lambda a, q, m: m.command + 0.02 * a,
    ),
    "smoothed and rate-limited": (
        {"smoothing": 0.6, "rate_limit": 1.5},
        8,
        plain,
        lambda a, q, m: m.command + np.clip(0.4 * (a - m.command), -0.03, 0.03),
    ),
}


def controller(network, observe=plain, command=None, publish=False):
    def step(q, v, goal, memory):
        observation = observe(q, v, goal, memory)
        memory.action = network(observation)
        sent = command(memory.action, q, memory) if command else memory.action
        return (sent, observation) if publish else sent

    return step


def monitored(rig, messages, **policy):
    policy = {"path": "policy.onnx", "observation": PLAIN} | policy
    rig.configure(policy=policy, state="joint_states", command="commands", csv=None)
    return rig.replay(bag_of(rig.folder, messages))


def assert_reproduced(result, rms=1e-3):
    assert result["alerts"] == []
    assert result["policy"]["steps"] >= 170
    assert result["policy"]["rms"] < rms
    assert "action_scale" not in [item["cause"] for item in result["not_testable"]]


@pytest.mark.parametrize("name", FEATURES)
def test_a_contract_is_reproduced_from_mid_run(rig, name):
    contract, width, observe, command = FEATURES[name]
    network = save_network(rig.folder / "policy.onnx", {"obs": width})
    result = monitored(rig, deploy(controller(network, observe, command), start=1.03), **contract)
    # With two actions to go by, a wrong sample can stay hidden in a history.
    assert_reproduced(result, 5e-3 if "history" in contract else 1e-3)
    episode = result["episodes"][1]
    assert episode["shadow"] == "policy"
    assert abs(episode["metrics"]["tracking_error"]["gap"]) < 0.03


@pytest.mark.parametrize("name", ["plain", "history by term"])
def test_one_joints_scale_is_named_whatever_the_contract(rig, name):
    contract, width, observe, _ = FEATURES[name]
    network = save_network(rig.folder / "policy.onnx", {"obs": width})
    garbled = controller(network, observe, lambda a, q, m: a * [1, 0.8])
    (alert,) = monitored(rig, deploy(garbled, start=1.03), **contract)["alerts"]
    assert (alert["cause"], alert["where"]) == ("action_scale", "knee")
    assert alert["estimate"] == pytest.approx(0.8, abs=0.03)


def test_a_recurrent_policy_is_judged_once_it_has_forgotten_its_start(rig):
    def run(command=None):
        network = save_network(rig.folder / "policy.onnx", {"obs": 8}, hidden=4)
        return monitored(rig, deploy(controller(network, command=command), 6, start=1.03))

    assert_reproduced(run())
    assert causes(run(lambda a, q, m: a + np.array([0.1, 0]))) == ["action_offset"]


def test_an_encoder_feeds_an_actor_with_two_inputs(rig):
    encoder = save_network(rig.folder / "encoder.onnx", {"past": 6}, outputs=3, seed=1)
    actor = save_network(rig.folder / "policy.onnx", {"obs": 8, "latent": 3})

    def observe(q, v, goal, memory):
        return np.concatenate([plain(q, v, goal, memory), encoder(memory.stacked(q).ravel())])

    past = {"path": "encoder.onnx", "observation": [{"term": "joint_position", "history": 3}]}
    terms = [*PLAIN, {"term": "encoder", "input": "latent"}]
    assert_reproduced(
        monitored(
            rig, deploy(controller(actor, observe), start=1.03), observation=terms, encoder=past
        )
    )


def test_commands_that_are_sent_again_at_500_hz(rig):
    network = save_network(rig.folder / "policy.onnx", {"obs": 8})
    assert_reproduced(monitored(rig, deploy(controller(network), resend=True)))


def test_lost_commands_raise_nothing(rig):
    contract, width, observe, _ = FEATURES["history by term"]
    messages = deploy(controller(save_network(rig.folder / "policy.onnx", {"obs": width}), observe))
    lost = [own for own in messages if own[0] == "/commands"][10::12]
    result = monitored(rig, [own for own in messages if own not in lost], **contract)
    assert result["alerts"] == []
    assert result["policy"]["steps"] > 100


def test_a_policy_that_saw_samples_which_were_never_published_is_not_testable(rig):
    network = save_network(rig.folder / "policy.onnx", {"obs": 8})
    terms = [{"term": "joint_velocity", "scale": 1} if t == PLAIN[1] else t for t in PLAIN]
    nervous = controller(network, lambda q, v, goal, m: np.concatenate([q, v, goal, m.action]))
    result = monitored(rig, deploy(nervous, every=10), observation=terms)
    assert result["alerts"] == []
    assert any("very samples" in item["needs"] for item in result["not_testable"])


def test_a_policy_at_twice_its_rate_behind_a_steady_topic(rig):
    network = save_network(rig.folder / "policy.onnx", {"obs": 8})
    (alert,) = monitored(rig, deploy(controller(network), 3, resend=True, period=5))["alerts"]
    assert (alert["cause"], alert["estimate"]) == ("control_rate", pytest.approx(100, rel=0.15))


def test_a_gait_of_another_period_is_not_mistaken_for_a_phase(rig):
    network = save_network(rig.folder / "policy.onnx", {"obs": 12})
    (alert,) = monitored(rig, deploy(controller(network, gait(0.56))), observation=GAIT)["alerts"]
    assert (alert["where"], alert["estimate"]) == ("gait_phase", pytest.approx(1.25, abs=0.03))


def scanning(q, v, goal, memory):
    return np.concatenate([plain(q, v, goal, memory), np.sin(memory.steps + np.arange(5))])


SCAN = [*PLAIN, {"term": "unmeasured", "name": "height_scan"}]


def test_a_term_with_no_sensor_is_not_testable(rig):
    network = save_network(rig.folder / "policy.onnx", {"obs": 13})
    result = monitored(rig, deploy(controller(network, scanning), 3), observation=SCAN)
    assert result["alerts"] == []
    assert {"cause": "observation", "needs": "a sensor for height_scan"} in result["not_testable"]
    assert result["episodes"][0]["shadow"] == "commands"


@pytest.mark.parametrize("name", ["scan", "gait phase", "history by term"])
def test_the_robots_own_observation_stands_in_for_what_has_no_sensor(rig, name):
    contract, width, observe, _ = FEATURES.get(name, ({"observation": SCAN}, 13, scanning, None))
    network = save_network(rig.folder / "policy.onnx", {"obs": width})
    messages = deploy(controller(network, observe, publish=True), start=1.03)
    assert_reproduced(monitored(rig.configure(observation="observation"), messages, **contract))


MISTAKES = {
    "joint_velocity.* is 10 times": lambda q, v, goal, m: np.concatenate([q, v, goal, m.action]),
    "has goal in place of joint_position": lambda q, v, goal, m: np.concatenate(
        [goal, 0.1 * v, q, m.action]
    ),
    r"goal\[knee/position\] is 0 times": lambda q, v, goal, m: plain(q, v, goal * [1, 0], m),
    r"joint_position\[hip\] is \+0.3 off": lambda q, v, goal, m: plain(
        q + np.array([0.3, 0]), v, goal, m
    ),
    "holds that of": lambda q, v, goal, m: plain(q[::-1], v, goal, m),
}


@pytest.mark.parametrize("answer", MISTAKES)
def test_the_term_that_differs_is_named(rig, answer):
    network = save_network(rig.folder / "policy.onnx", {"obs": 8})
    messages = deploy(controller(network, MISTAKES[answer], publish=True), 3)
    (alert,) = monitored(rig.configure(observation="observation"), messages)["alerts"]
    assert alert["label"] == "contract"
    assert re.search(answer, alert["message"]), alert["message"]


def test_history_in_the_other_order_is_named(rig):
    network = save_network(rig.folder / "policy.onnx", {"obs": 24})
    messages = deploy(
        controller(network, stacked(lambda h: h[::-1].transpose(1, 0, 2)), publish=True), 3
    )
    (alert,) = monitored(rig.configure(observation="observation"), messages, history=3)["alerts"]
    assert alert["cause"] == "observation"


@pytest.mark.parametrize(
    ("policy", "answer"),
    [
        ({"history": 2}, "takes 8 inputs, but policy.observation gives 16: joint_position 2 x 2, "),
        ({"joints": ["hip"]}, "gives 2 actions, but 1 joints are commanded"),
        ({"observation": None}, "has no contract in it"),
        ({"observation": ["unmeasured", "unmeasured"]}, "give the width of unmeasured and"),
        ({"observation": ["projected_gravity"]}, "needs a base that moves"),
        ({"observation": [{"term": "goal", "period": 1}]}, "period has no effect"),
        ({"observation": [{"term": "goal", "input": "x"}]}, "unknown input 'x'.* Valid: obs"),
        ({"output": "value"}, "unknown output 'value'.* Valid: actions"),
        ({"path": "policy.pt"}, "is a PyTorch file.*torch.onnx.export"),
        ({"external": True}, "give one of"),
    ],
)
def test_a_contract_that_cannot_be_right_is_refused(rig, policy, answer):
    save_network(rig.folder / "policy.onnx", {"obs": 8})
    (rig.folder / "policy.pt").write_bytes(b"PK\x03\x04")
    with pytest.raises(InputError, match=answer):
        monitored(rig, deploy(lambda *_: np.zeros(2), 0.1), **policy)
