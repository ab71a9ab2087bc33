"""Joint state and commands as drivers really publish them."""

import numpy as np
import pytest

from gap_monitor import InputError
from rigs.leg import JOINTS, MODEL, assert_exact, causes, record, worst_ratio
from rigs.messages import UPSTREAM, bag_of, header, message

ROWS = record(2, noise=0)
STATE = "sensor_msgs/JointState"
ARRAY = "std_msgs/Float64MultiArray"
COMMANDS = [message("/commands", ARRAY, row[0], data=row[7:9]) for row in ROWS[::2]]


def state(row, joints=(0, 1), topic="/joint_states", stamp=header, late=0.0, **other):
    """A row of ``record`` as a JointState, sent ``late`` seconds after its stamp."""
    fields = {"name": [JOINTS[j] for j in joints], "header": stamp(row[0])}
    for first, key in ((1, "position"), (3, "velocity"), (5, "effort")):
        fields[key] = [row[first + j] for j in joints]
    return message(topic, STATE, row[0] + late, **fields | other)


def replay(rig, messages, **options):
    return rig.replay(bag_of(rig.folder, messages, **options))


def assert_exact_after_a_jump(result):
    assert [(a["cause"], a["level"]) for a in result["alerts"]] == [("timestamps", "info")]
    assert worst_ratio(result) < 1e-3


FORMS = {
    "order varies": lambda i, row: [state(row, (i % 2, 1 - i % 2))],
    "two publishers, equal stamps": lambda i, row: [state(row, [1]), state(row, [0])],
    "two publishers, one slower": lambda i, row: (
        [state(row, [0])] if i % 2 else [state(row, [0]), state(row, [1])]
    ),
    "a stranger's joints too": lambda i, row: [
        state(row),
        message("/joint_states", STATE, row[0], name=["wheel"], position=[i]),
    ],
    "no effort": lambda i, row: [state(row, effort=[])],
    "NaN effort": lambda i, row: [state(row, effort=[np.nan] * 2)],
    "zero stamps": lambda i, row: [state(row, stamp=lambda _: {})],
    "each message twice": lambda i, row: [state(row), state(row, late=0.001)],
    "its clock is ahead": lambda i, row: [state(row, stamp=lambda t: header(t + 0.5))],
    "its clock is behind": lambda i, row: [state(row, stamp=lambda t: header(t - 0.5))],
}


@pytest.mark.parametrize("form", FORMS)
def test_joint_states_in_any_form_give_the_clean_result(rig, form):
    states = [sent for i, row in enumerate(ROWS) for sent in FORMS[form](i, row)]
    result = replay(rig, states + COMMANDS)
    assert result["ticks"] == 100
    assert_exact(result)


def test_a_stamp_that_never_advances_gives_way_to_the_time_of_sending(rig):
    result = replay(rig, [state(row, stamp=lambda _: header(0)) for row in ROWS] + COMMANDS)
    assert result["ticks"] >= 90
    assert causes(result) == ["timestamps"]
    assert worst_ratio(result) < 1e-3


def test_a_drifting_clock(rig):
    states = [state(row, stamp=lambda t: header(0.5 + t * 1.0001)) for row in ROWS]
    assert_exact(replay(rig, states + COMMANDS), 0.02)


@pytest.mark.parametrize("jump", [-1000.0, -0.4, 1000.0])
def test_a_clock_that_jumps_ends_the_episode_with_a_notice(rig, jump):
    states = [state(row, stamp=lambda t: header(t + jump if t >= 1 else t)) for row in ROWS]
    result = replay(rig, states + COMMANDS)
    assert_exact_after_a_jump(result)
    assert [episode["ended_by"] for episode in result["episodes"]] == ["interruption", "stop"]


def test_a_looping_bag(rig):
    once = [state(row) for row in ROWS] + COMMANDS
    again = [(topic, kind, time + 2 * 10**9, raw) for topic, kind, time, raw in once]
    result = replay(rig, once + again)
    assert result["ticks"] == 200
    assert_exact_after_a_jump(result)


def test_simulated_time_at_a_third_of_real_time(rig):
    messages = []
    for i, row in enumerate(ROWS):
        stamp = divmod(round((5 + row[0]) * 1e9), 10**9)
        wall = 3 * row[0]
        messages.append(message("/clock", "rosgraph_msgs/Clock", wall, clock=stamp))
        messages.append(state(row, header={"stamp": stamp}, late=2 * row[0]))
        if i % 2 == 0:
            messages.append(message("/commands", ARRAY, wall, data=row[7:9]))
    assert_exact(replay(rig, messages))


def test_without_velocities_positions_are_judged(rig):
    result = replay(rig, [state(row, velocity=[], effort=[]) for row in ROWS] + COMMANDS)
    assert list(result["channels"]) == ["hip/position", "knee/position"]
    assert_exact(result, 0.2, "position")


def test_effort_that_is_motor_current_has_no_skill_until_it_is_scaled(rig):
    bag = bag_of(rig.folder, [state(row, effort=row[5:7] * 9) for row in ROWS] + COMMANDS)
    result = rig.replay(bag)
    assert_exact(result)
    assert not result["channels"]["hip/effort"]["has_skill"]
    rig.settings["state"]["fields"] = {"{joint}/effort": {"scale": 1 / 9}}
    assert_exact(rig.configure().replay(bag), text="effort")


def test_state_and_commands_over_two_topics_each(rig):
    rig.configure(
        state=[{"topic": name, "joints": [name]} for name in JOINTS],
        command=[{"topic": f"{name}_command", "joints": [name]} for name in JOINTS],
    )
    messages = [state(row, [j], f"/{JOINTS[j]}") for row in ROWS for j in (1, 0)]
    for j, name in enumerate(JOINTS):
        messages += [message(f"/{name}_command", ARRAY, r[0], data=[r[7 + j]]) for r in ROWS[::2]]
    assert_exact(replay(rig, messages))


def test_commands_by_name_that_are_sent_only_when_they_change(rig):
    rig.configure(command={"topic": "commands", "type": "JointState"})
    sent = [
        message("/commands", STATE, r[0], name=JOINTS[::-1], position=r[8:6:-1]) for r in ROWS[::2]
    ]
    assert_exact(replay(rig, [state(row) for row in ROWS] + sent))


def test_an_array_of_the_wrong_length_is_named(rig):
    sent = [message("/commands", ARRAY, row[0], data=[0, 0, 0]) for row in ROWS[::2]]
    (alert,) = replay(rig, [state(row) for row in ROWS] + sent)["alerts"]
    assert "3 values for 2 joints (hip, knee)" in alert["message"]


@pytest.mark.parametrize("schemas", [True, False])
@pytest.mark.parametrize("applied", ["output", "reference"])
def test_controller_state_serves_as_state_and_as_command(rig, applied, schemas):
    source = {"topic": "controller_state", "type": "JointTrajectoryControllerState"}
    rig.configure(state=source, command=source)
    kind = f"control_msgs/{source['type']}"
    messages = []
    for row in ROWS:
        points = {"reference": {"positions": [9, 9]}, "feedback": (row[1:3], row[3:5])}
        points[applied] = {"positions": row[7:9]}
        fields = {"header": header(row[0]), "joint_names": JOINTS, **points}
        messages.append(message("/controller_state", kind, row[0], **fields))
    assert_exact(replay(rig, messages, schemas=schemas))


def test_controller_state_is_also_read_by_its_older_field_names(rig):
    source = {"topic": "controller_state", "type": "JointTrajectoryControllerState"}
    rig.configure(state=source, command=source)
    kind = f"control_msgs/{source['type']}"
    messages = []
    for row in ROWS:
        points = {"desired": {"positions": row[7:9]}, "actual": (row[1:3], row[3:5])}
        fields = {"header": header(row[0]), "joint_names": JOINTS, **points}
        messages.append(message("/controller_state", kind, row[0], **fields))
    assert_exact(replay(rig, messages))


def test_a_trajectory_is_answered_with_what_to_use(rig):
    with pytest.raises(InputError, match="is a plan.*controller_state"):
        rig.setup("command.type=trajectory_msgs/msg/JointTrajectory")


def test_any_message_by_field_path(rig):
    fields = {
        "{joint}/position": {"path": "servos[{index}].degrees", "unit": "deg", "scale": -1},
        "{joint}/velocity": {"path": "servos[{index}].rpm", "unit": "rpm"},
    }
    source = {"topic": "servos", "type": "acme/msg/Servos", "names": "servos[{index}].id"}
    source |= {"fields": fields, "stamp": {"path": "micros", "unit": "us"}}
    rig.configure(state=source, aliases={"hip": 11, "knee": 12})
    messages = list(COMMANDS)
    for i, row in enumerate(ROWS):
        servos = [(11 + j, -np.degrees(row[1 + j]), row[3 + j] * 30 / np.pi) for j in (1, 0)]
        content = {"note": "x" * (i % 7), "micros": 5 + i * 10_000, "servos": servos}
        messages.append(message("/servos", "acme/Servos", row[0], **content))
    assert_exact(replay(rig, messages))

    bare = bag_of(rig.folder, messages, schemas=False)
    with pytest.raises(InputError, match="fields of acme/msg/Servos are unknown.*`messages`"):
        rig.replay(bare)
    for name in ("Servo", "Servos"):
        (rig.folder / f"{name}.msg").write_text(UPSTREAM[f"acme/{name}"].replace("; ", "\r\n"))
    assert_exact(rig.configure(messages=".").replay(bare))
    with pytest.raises(InputError, match=r"unknown field 'di'\..* Valid: id, degrees, rpm"):
        rig.setup("state.names='servos[{index}].di'")


def test_a_type_that_is_not_needed_need_not_be_known(rig):
    other = [message("/servos", "acme/Servos", 0.5)]
    assert_exact(replay(rig, [state(row) for row in ROWS] + COMMANDS + other, schemas=False))


def test_a_continuous_joint_that_wraps_raises_nothing(rig):
    rows = ROWS.copy()
    rows[:, [1, 7]] = (rows[:, [1, 7]] - 0.2) % (2 * np.pi) + 0.2
    assert np.ptp(np.diff(rows[:, 1])) > 6
    assert_exact(rig.replay(rows))
    (rig.folder / "leg.xml").write_text(MODEL.replace('name="hip"', 'name="hip" range="-170 170"'))
    assert not rig.replay(rows)["channels"]["hip/velocity"]["has_skill"]


def test_state_that_comes_too_slowly_is_named(rig):
    rows = record(4)[::2]
    sent = [message("/commands", ARRAY, row[0], data=row[7:9]) for row in rows]
    (alert,) = replay(rig, [state(row) for row in rows] + sent)["alerts"]
    assert "runs at 50 Hz, not 100" in alert["message"]
