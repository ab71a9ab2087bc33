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

LEG = list(leg_messages(record(4)))
NAMED = {name: {"topic": "mode"} for name in ("off", "harness", "standing_up", "policy")}


def said(*pairs, kind="std_msgs/String"):
    return [message("/mode", kind, time, data=value) for time, value in pairs]


def passed(rig, log):
    """Each mode and state in turn. Only a healthy state is ever shown as OK."""
    setup = rig.setup()
    monitor, intake, seen = offline_monitor(setup), Intake(setup.config, setup.robot.layout), []
    for frame in open_logs([log], setup.config, monitor.layout)[0].frames():
        assert monitor.step(frame).alerts == []
        summary = status.statuses(monitor, intake, frame)["summary"]
        assert (summary.level == status.StatusLevel.OK) == (health_of(monitor) == "healthy")
        seen.append((monitor.modes.name, health_of(monitor)))
    return [pair for pair, _ in groupby(seen) if pair[1] != "waiting"]


def test_modes_by_topic_in_any_spelling(rig):
    bag = bag_of(
        rig.folder, LEG + said((0, "OFF"), (1, "Standing Up"), (2, "policy"), (3, "dance"))
    )
    assert passed(rig.configure(modes=NAMED), bag) == [
        ("off", "paused"),
        ("standing_up", "healthy"),
        ("policy", "learning"),
        ("other", "paused"),
    ]
    (episode,) = rig.replay(bag)["episodes"]
    assert (round(episode["start"]), round(episode["end"]), episode["ended_by"]) == (2, 3, "mode")


def test_an_emergency_stop_silences_the_commands_and_raises_nothing(rig):
    rig.configure(
        modes={"emergency_stop": {"topic": "mode", "type": "Bool", "value": "true"}, "on": None}
    )
    kept = [m for m in LEG if m[0] != "/commands" or not 1e9 < m[2] - EPOCH < 3e9]
    bag = bag_of(rig.folder, kept + said((1, True), (3, False), kind="std_msgs/Bool"))
    assert [mode for mode, _ in passed(rig, bag)] == ["on", "emergency_stop", "on"]


def test_modes_by_rule(rig):
    rig.configure(
        modes={
            "off": {"when": "silent(commands)"},
            "bent": {"when": "abs(hip/position) > 99"},
            "on": None,
        }
    )
    kept = [m for m in LEG if m[0] != "/commands" or m[2] - EPOCH > 2e9]
    assert passed(rig, bag_of(rig.folder, kept)) == [("off", "paused"), ("on", "learning")]


def test_in_a_harness_the_policy_is_checked_and_the_twin_is_not(rig):
    header, *rows = as_text(record(3, garble=lambda action: action * [1, 0.7])).splitlines()
    (rig.folder / "log.csv").write_text(
        "\n".join([f"{header},mode", *(f"{r},harness" for r in rows)])
    )
    rig.settings["csv"]["mode"] = "mode"
    result = rig.configure(modes=NAMED, policy=POLICY).replay(rig.folder / "log.csv")
    assert (causes(result), result["channels"], result["episodes"]) == (["action_scale"], {}, [])


def test_bad_values_while_off_raise_nothing(rig):
    rows = record(2)
    rows[:100, column("u_hip")], rows[20:50, column("v_hip")] = 7, float("nan")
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
