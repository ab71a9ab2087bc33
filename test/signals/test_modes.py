from itertools import groupby

import pytest

from gap_monitor import InputError
from gap_monitor.io.sync.intake import Intake
from gap_monitor.monitor import status
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.health import health_of
from gap_monitor.recording.opening import open_logs
from rigs.bags import leg_messages
from rigs.leg import POLICY, as_text, causes, column, record
from rigs.messages import EPOCH, bag_of, message

LEG_MESSAGES = list(leg_messages(record(4)))
MODES_BY_TOPIC = {name: {"topic": "mode"} for name in ("off", "harness", "standing_up", "policy")}


def mode_messages(*pairs, kind="std_msgs/String"):
    return [message("/mode", kind, time, data=value) for time, value in pairs]


def modes_and_health(rig, log):
    """Each mode and state in turn. Only a healthy state is ever shown as OK."""
    setup = rig.setup()
    monitor = offline_monitor(setup)
    intake = Intake(setup.config, setup.robot.layout)
    history = []
    for frame in open_logs([log], setup.config, monitor.layout)[0].frames():
        assert monitor.step(frame).alerts == []
        summary = status.statuses(monitor, intake, frame)["summary"]
        assert (summary.level == status.StatusLevel.OK) == (health_of(monitor) == "healthy")
        history.append((monitor.modes.name, health_of(monitor)))
    return [(mode, health) for (mode, health), _ in groupby(history) if health != "waiting"]


def test_a_topic_selects_the_mode_in_any_spelling(rig):
    bag = bag_of(
        rig.folder,
        LEG_MESSAGES + mode_messages((0, "OFF"), (1, "Standing Up"), (2, "policy"), (3, "dance")),
    )
    assert modes_and_health(rig.configure(modes=MODES_BY_TOPIC), bag) == [
        ("off", "paused"),
        ("standing_up", "limited"),
        ("policy", "learning"),
        ("other", "paused"),
    ]
    (episode,) = rig.replay(bag)["episodes"]
    assert (round(episode["start"]), round(episode["end"]), episode["ended_by"]) == (2, 3, "mode")


def test_an_emergency_stop_silences_the_commands_and_raises_nothing(rig):
    rig.configure(
        modes={"emergency_stop": {"topic": "mode", "type": "Bool", "value": "true"}, "on": None}
    )
    messages = [
        sent
        for sent in LEG_MESSAGES
        if sent.topic != "/commands" or not 1e9 < sent.time - EPOCH < 3e9
    ]
    bag = bag_of(rig.folder, messages + mode_messages((1, True), (3, False), kind="std_msgs/Bool"))
    assert [mode for mode, _ in modes_and_health(rig, bag)] == ["on", "emergency_stop", "on"]


def test_a_rule_selects_the_mode(rig):
    rig.configure(
        modes={
            "off": {"when": "silent(commands)"},
            "bent": {"when": "abs(hip/position) > 99"},
            "on": None,
        }
    )
    messages = [
        sent for sent in LEG_MESSAGES if sent.topic != "/commands" or sent.time - EPOCH > 2e9
    ]
    assert modes_and_health(rig, bag_of(rig.folder, messages)) == [
        ("off", "paused"),
        ("on", "learning"),
    ]


def test_in_a_harness_the_policy_is_checked_and_the_twin_is_not(rig):
    header, *rows = as_text(record(3, garble=lambda action: action * [1, 0.7])).splitlines()
    (rig.folder / "log.csv").write_text(
        "\n".join([f"{header},mode", *(f"{row},harness" for row in rows)])
    )
    rig.settings["csv"]["mode"] = "mode"
    result = rig.configure(modes=MODES_BY_TOPIC, policy=POLICY).replay(rig.folder / "log.csv")
    assert (causes(result), result["channels"], result["episodes"]) == (["action_scale"], {}, [])


def test_bad_values_while_off_raise_nothing(rig):
    rows = record(2)
    rows[:100, column("u_hip")] = 7
    rows[20:50, column("v_hip")] = float("nan")
    rig.configure(modes={"off": {"when": "command.hip/position == 7"}, "on": None})
    assert rig.replay(rows)["alerts"] == []


@pytest.mark.parametrize(
    ("mode", "answer"),
    [
        ("{when: hip/speed > 1}", "unknown signal 'hip/speed'"),
        ("{when: hip/position is 1}", "is no condition"),
        ("{when: silent(nothing)}", "unknown topic"),
        ("{checks: [episodes]}", "need the twin check"),
        ("{topic: mode, field: text}", "unknown field 'text'"),
    ],
)
def test_a_mistake_in_a_mode_is_named(rig, mode, answer):
    with pytest.raises(InputError, match=answer):
        rig.setup(f"modes.a={mode}")
