"""Each feature of a contract, against a controller that was written without the monitor's code."""

import re

import numpy as np
import pytest

from rigs.deployed import deploy, save_network
from rigs.leg import causes
from rigs.messages import bag_of

pytestmark = pytest.mark.usefixtures("undiagnosed")

BASIC_TERMS = ["joint_position", {"term": "joint_velocity", "scale": 0.1}, "goal", "last_action"]


def basic(q, v, goal, memory):
    """The observation that BASIC_TERMS describe."""
    return np.concatenate([q, 0.1 * v, goal, memory.action])


def stacked(order):
    return lambda q, v, goal, memory: order(memory.stacked(q, 0.1 * v, goal, memory.action)).ravel()


def unscaled_velocity(q, v, goal, memory):
    return np.concatenate([q, v, goal, memory.action])


def gait(period):
    def observe(q, v, goal, memory):
        angles = 2 * np.pi * (memory.steps * 0.02 / period + np.array([0, 0.5]))
        return np.concatenate([basic(q, v, goal, memory), np.cos(angles), np.sin(angles)])

    return observe


GAIT_TERMS = [
    *BASIC_TERMS,
    {"term": "gait_phase", "period": 0.7, "phases": [0, 0.5], "order": "cos_sin"},
]
#: The contract, the network's width, the observation, and the command for an action.
FEATURES = {
    "basic": ({}, 8, basic, None),
    "history by term": (
        {"history": 3},
        24,
        stacked(lambda history: history.transpose(1, 0, 2)),
        None,
    ),
    "history by time, newest first": (
        {"history": 3, "history_layout": "by_time", "history_order": "newest_first"},
        24,
        stacked(lambda history: history[::-1]),
        None,
    ),
    "gait phase": ({"observation": GAIT_TERMS}, 12, gait(0.7), None),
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
        lambda q, v, goal, memory: np.concatenate(
            [
                np.clip(q[::-1] - [0, 0.2], -0.1, 0.2) * [2, -3],
                [1, 2, v[0], q[0]],
                np.clip(memory.action, -0.4, 0.4),
            ]
        ),
        lambda action, q, memory: np.minimum(
            np.clip(action[::-1], -0.4, 0.4) + np.array([0.2, 0]), [0.3, 9]
        ),
    ),
    "relative to the state": (
        {"relative_to": "state", "action_scale": 0.3},
        8,
        basic,
        lambda action, q, memory: q + 0.3 * action,
    ),
    "relative to the command": (
        {"relative_to": "command", "action_scale": 0.02},
        8,
        basic,
        lambda action, q, memory: memory.command + 0.02 * action,
    ),
    "smoothed and rate-limited": (
        {"smoothing": 0.6, "rate_limit": 1.5},
        8,
        basic,
        lambda action, q, memory: (
            memory.command + np.clip(0.4 * (action - memory.command), -0.03, 0.03)
        ),
    ),
}


def controller(network, observe=basic, command=None, publish=False):
    def step(q, v, goal, memory):
        observation = observe(q, v, goal, memory)
        memory.action = network(observation)
        sent = command(memory.action, q, memory) if command else memory.action
        return (sent, observation) if publish else sent

    return step


def replay(rig, messages, **policy):
    policy = {"path": "policy.onnx", "observation": BASIC_TERMS} | policy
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
    result = replay(rig, deploy(controller(network, observe, command), start=1.03), **contract)
    # With two actions to go by, a wrong sample can stay hidden in a history.
    assert_reproduced(result, 5e-3 if "history" in contract else 1e-3)
    episode = result["episodes"][1]
    assert episode["shadow"] == "policy"
    assert abs(episode["metrics"]["tracking_error"]["gap"]) < 0.03


@pytest.mark.parametrize("name", ["basic", "history by term"])
def test_one_joints_scale_is_named_whatever_the_contract(rig, name):
    contract, width, observe, _ = FEATURES[name]
    network = save_network(rig.folder / "policy.onnx", {"obs": width})
    garbled = controller(network, observe, lambda action, q, memory: action * [1, 0.8])
    (alert,) = replay(rig, deploy(garbled, start=1.03), **contract)["alerts"]
    assert (alert["cause"], alert["where"]) == ("action_scale", "knee")
    assert alert["estimate"] == pytest.approx(0.8, abs=0.03)


@pytest.mark.slow
def test_a_recurrent_policy_is_judged_once_it_has_forgotten_its_start(rig):
    def run(command=None):
        network = save_network(rig.folder / "policy.onnx", {"obs": 8}, hidden=4)
        return replay(rig, deploy(controller(network, command=command), 6, start=1.03))

    assert_reproduced(run())
    assert causes(run(lambda action, q, memory: action + np.array([0.1, 0]))) == ["action_offset"]


def test_an_encoder_feeds_an_actor_with_two_inputs(rig):
    encoder = save_network(rig.folder / "encoder.onnx", {"past": 6}, outputs=3, seed=1)
    actor = save_network(rig.folder / "policy.onnx", {"obs": 8, "latent": 3})

    def observe(q, v, goal, memory):
        return np.concatenate([basic(q, v, goal, memory), encoder(memory.stacked(q).ravel())])

    past = {"path": "encoder.onnx", "observation": [{"term": "joint_position", "history": 3}]}
    terms = [*BASIC_TERMS, {"term": "encoder", "input": "latent"}]
    messages = deploy(controller(actor, observe), start=1.03)
    assert_reproduced(replay(rig, messages, observation=terms, encoder=past))


def test_commands_that_are_sent_again_at_500_hz(rig):
    network = save_network(rig.folder / "policy.onnx", {"obs": 8})
    assert_reproduced(replay(rig, deploy(controller(network), resend=True)))


def test_lost_commands_raise_nothing(rig):
    contract, width, observe, _ = FEATURES["history by term"]
    messages = deploy(controller(save_network(rig.folder / "policy.onnx", {"obs": width}), observe))
    lost = [message for message in messages if message[0] == "/commands"][10::12]
    received = [message for message in messages if message not in lost]
    result = replay(rig, received, **contract)
    assert result["alerts"] == []
    assert result["policy"]["steps"] > 100


def test_a_policy_that_saw_samples_which_were_never_published_is_not_testable(rig):
    network = save_network(rig.folder / "policy.onnx", {"obs": 8})
    terms = ["joint_position", "joint_velocity", "goal", "last_action"]
    messages = deploy(controller(network, unscaled_velocity), every=10)
    result = replay(rig, messages, observation=terms)
    assert result["alerts"] == []
    assert any("very samples" in item["needs"] for item in result["not_testable"])


def test_a_policy_at_twice_its_rate_behind_a_steady_topic(rig):
    network = save_network(rig.folder / "policy.onnx", {"obs": 8})
    messages = deploy(controller(network), 3, resend=True, period=5)
    (alert,) = replay(rig, messages)["alerts"]
    assert (alert["cause"], alert["estimate"]) == ("control_rate", pytest.approx(100, rel=0.15))


@pytest.mark.slow
def test_a_gait_of_another_period_is_not_mistaken_for_a_phase(rig):
    network = save_network(rig.folder / "policy.onnx", {"obs": 12})
    messages = deploy(controller(network, gait(0.56)))
    (alert,) = replay(rig, messages, observation=GAIT_TERMS)["alerts"]
    assert (alert["where"], alert["estimate"]) == ("gait_phase", pytest.approx(1.25, abs=0.03))


def with_scan(q, v, goal, memory):
    return np.concatenate([basic(q, v, goal, memory), np.sin(memory.steps + np.arange(5))])


SCAN_TERMS = [*BASIC_TERMS, {"term": "unmeasured", "name": "height_scan"}]


def test_a_term_with_no_sensor_is_not_testable(rig):
    network = save_network(rig.folder / "policy.onnx", {"obs": 13})
    result = replay(rig, deploy(controller(network, with_scan), 3), observation=SCAN_TERMS)
    assert result["alerts"] == []
    assert {"cause": "observation", "needs": "a sensor for height_scan"} in result["not_testable"]
    assert result["episodes"][0]["shadow"] == "commands"


@pytest.mark.parametrize("name", ["scan", "gait phase", "history by term"])
def test_the_robots_published_observation_stands_in_for_what_has_no_sensor(rig, name):
    contract, width, observe, _ = FEATURES.get(
        name, ({"observation": SCAN_TERMS}, 13, with_scan, None)
    )
    network = save_network(rig.folder / "policy.onnx", {"obs": width})
    messages = deploy(controller(network, observe, publish=True), start=1.03)
    assert_reproduced(replay(rig.configure(observation="observation"), messages, **contract))


MISTAKES = {
    "joint_velocity.* is 10 times": unscaled_velocity,
    "has goal in place of joint_position": lambda q, v, goal, memory: np.concatenate(
        [goal, 0.1 * v, q, memory.action]
    ),
    r"goal\[knee/position\] is 0 times": lambda q, v, goal, memory: basic(
        q, v, goal * [1, 0], memory
    ),
    r"joint_position\[hip\] is \+0.3 off": lambda q, v, goal, memory: basic(
        q + np.array([0.3, 0]), v, goal, memory
    ),
    "holds that of": lambda q, v, goal, memory: basic(q[::-1], v, goal, memory),
}


@pytest.mark.parametrize("answer", MISTAKES)
def test_the_term_that_differs_is_named(rig, answer):
    network = save_network(rig.folder / "policy.onnx", {"obs": 8})
    messages = deploy(controller(network, MISTAKES[answer], publish=True), 3)
    (alert,) = replay(rig.configure(observation="observation"), messages)["alerts"]
    assert alert["label"] == "contract"
    assert re.search(answer, alert["message"]), alert["message"]


def test_history_in_the_other_order_is_named(rig):
    network = save_network(rig.folder / "policy.onnx", {"obs": 24})
    newest_first = stacked(lambda history: history[::-1].transpose(1, 0, 2))
    messages = deploy(controller(network, newest_first, publish=True), 3)
    (alert,) = replay(rig.configure(observation="observation"), messages, history=3)["alerts"]
    assert alert["cause"] == "observation"
