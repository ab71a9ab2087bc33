"""Clocks that are set, and stamps that do not advance: in bags, CSV files and a Python loop."""

import numpy as np
import pytest
from mcap.writer import Writer

from gap_monitor import Engine, InputError
from gap_monitor.cli.main import main
from gap_monitor.demo import wire
from gap_monitor.io.logs.bag import BagLog
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.signals.requests import OpenAlert, RestoreAlerts
from rigs.bags import EPOCH, BagMessage, leg_messages, write_bag
from rigs.leg import JOINTS, POLICY, causes, record, worst_ratio

pytestmark = pytest.mark.usefixtures("undiagnosed")

SECOND = 10**9
STAMPED_COMMANDS = {"topic": "commands", "type": "JointState", "rate": 50}
#: Each maps the time in ns since the start to what a clock that is set at 2 s then reads.
JUMPS = {
    "back": lambda time: EPOCH + time - (5 * SECOND if time >= 2 * SECOND else 0),
    "from 1970": lambda time: time + (EPOCH if time >= 2 * SECOND else 30 * SECOND),
}
STALLS = {
    "constant": lambda time: EPOCH,
    "whole seconds": lambda time: EPOCH + time // SECOND * SECOND,
    "tenths": lambda time: EPOCH + time // (SECOND // 10) * (SECOND // 10),
    "no seconds": lambda time: EPOCH + time % (SECOND // 2),
    "running back": lambda time: EPOCH - time,
}


def true_clock(time):
    return EPOCH + time


def messages(seconds=4, *, state=true_clock, command=true_clock, recorder=true_clock):
    """The leg's messages, with stamps and times of recording that each come from a clock."""
    for i, row in enumerate(record(seconds)):
        time = round(row[0] * SECOND)
        position, velocity, effort, target, goal = row[1:].reshape(5, 2)
        sent = {"/joint_states": wire.joint_state(state(time), JOINTS, position, velocity, effort)}
        if i % 70 == 0:
            sent["/goal"] = wire.joint_state(0, JOINTS, goal)
        if i % 2 == 0:
            sent["/commands"] = wire.joint_state(command(time), JOINTS, target)
        for topic, raw in sent.items():
            yield BagMessage(topic, wire.JOINT_STATE, recorder(time), raw)


def bag(rig, content, form="MCAP"):
    rig.configure(command=STAMPED_COMMANDS, policy=POLICY)
    if form != "small chunks":
        return write_bag(rig.folder / ("old.bag" if form == "ROS 1" else "bag"), content, form)
    path = rig.folder / "chunks.mcap"
    with path.open("wb") as file:
        writer = Writer(file, chunk_size=5000)
        writer.start("ros2")
        schema = writer.register_schema(wire.JOINT_STATE, "ros2msg", b"")
        topics = ("/joint_states", "/commands", "/goal")
        channels = {topic: writer.register_channel(topic, "cdr", schema) for topic in topics}
        for topic, _, time, raw in content:
            writer.add_message(channels[topic], time, raw, time)
        writer.finish()
    return path


def assert_one_notice(result):
    (alert,) = result["alerts"]
    assert (alert["cause"], alert["label"], alert["level"]) == ("timestamps", "sensing", "info")
    assert alert["start"] == pytest.approx(2, abs=0.1)
    assert result["ticks"] == pytest.approx(200, abs=2)
    assert worst_ratio(result) < 0.05
    assert {episode["failure_label"] for episode in result["episodes"]} == {"none"}


def assert_one_fault(result, where):
    (alert,) = result["alerts"]
    assert (alert["cause"], alert["level"], alert["end"]) == ("timestamps", "error", None)
    assert alert["where"] == where


@pytest.mark.parametrize("jump", JUMPS)
@pytest.mark.parametrize(
    "clocks", ["state", "command", "recorder", "state command", "state command recorder"]
)
def test_a_clock_that_is_set_gives_one_notice(rig, jump, clocks):
    content = messages(**dict.fromkeys(clocks.split(), JUMPS[jump]))
    assert_one_notice(rig.replay(bag(rig, content)))


@pytest.mark.slow
def test_small_steps_and_any_order_of_messages_raise_no_change_against_a_baseline(rig):
    baseline = rig.baseline()
    cases = [("state", 0.15), ("state", -0.15), ("command", -0.3), ("recorder", -0.3)]
    for i, (clock, step) in enumerate(cases):
        clocks = {clock: lambda t, step=step: EPOCH + t + round(step * SECOND) * (t >= 2 * SECOND)}
        content = list(messages(**clocks))
        # The command of the tick at which the clock is set comes before that tick's state.
        first = [k for k, message in enumerate(content) if message.topic == "/commands"][100]
        content[first - 1], content[first] = content[first], content[first - 1]
        path = write_bag(rig.folder / f"bag{i}", content)
        rig.configure(command=STAMPED_COMMANDS)
        assert_one_notice(rig.replay(path, baseline=baseline))


def test_state_that_is_held_up_and_comes_in_a_burst_is_no_jump(rig):
    def recorder(time):
        return EPOCH + (max(time, 23 * SECOND // 10) if time >= 2 * SECOND else time)

    content = sorted(
        (m for m in messages(recorder=recorder) if m.topic != "/goal"), key=lambda m: m.time
    )
    assert rig.replay(bag(rig, content))["alerts"] == []


@pytest.mark.parametrize("form", ["SQLITE3", "ROS 1", "small chunks"])
@pytest.mark.parametrize("back", [0.3, 1.5])
def test_a_bag_is_not_sorted_across_a_step_back(rig, form, back):
    def clock(time):
        return EPOCH + time - (round(back * SECOND) if time >= 2 * SECOND else 0)

    content = messages(state=clock, command=clock, recorder=clock)
    assert_one_notice(rig.replay(bag(rig, content, form)))


@pytest.mark.parametrize("form", ["SQLITE3", "small chunks"])
@pytest.mark.parametrize("order", ["by topic", "shuffled"])
def test_a_bag_that_was_not_written_in_order_of_arrival_is_sorted(rig, form, order):
    content = sorted(messages(2), key=lambda message: message.topic)
    if order == "shuffled":
        content = [content[i] for i in np.random.default_rng(0).permutation(len(content))]
    result = rig.replay(bag(rig, content, form))
    assert result["alerts"] == []
    assert worst_ratio(result) < 0.05


@pytest.mark.parametrize("jump", JUMPS)
def test_a_clock_that_is_set_under_messages_without_stamps(rig, jump):
    unstamped = leg_messages(record(4), stamp=lambda _: 0)
    content = [m._replace(time=JUMPS[jump](m.time - EPOCH)) for m in unstamped]
    assert_one_notice(rig.replay(write_bag(rig.folder / "bag", content)))


@pytest.mark.parametrize("jump", [-5, 1.7e9])
def test_a_clock_that_is_set_in_a_csv(rig, jump):
    rows = record(4)
    rows[200:, 0] += jump
    assert_one_notice(rig.replay(rows))


@pytest.mark.slow
def test_a_baseline_from_a_bag_with_a_step_back_is_that_of_the_robot(rig):
    def clock(time):
        return EPOCH + time - (5 * SECOND if time >= 6 * SECOND else 0)

    log = bag(rig, messages(9, state=clock, command=clock, recorder=clock))
    baseline = rig.folder / "baseline.json"
    assert main(["baseline", str(rig.config), str(log), "-o", str(baseline), "--allow-code"]) == 0
    assert Setup.load(rig.config, (), baseline, allow_code=True).baseline.calibration.values == {}
    pushed = rig.replay(record(3, seed=1, push=(1.5, 3.0, 0.2)), baseline=baseline)
    assert [alert["start"] for alert in pushed["alerts"]] == [pytest.approx(1.6, abs=0.15)]


@pytest.mark.parametrize("jump", JUMPS)
def test_a_bag_is_played_at_a_steady_pace_across_a_jump(rig, jump):
    path = bag(rig, messages(recorder=JUMPS[jump]))
    setup = rig.setup()
    played = BagLog(path, setup.config, setup.robot.layout).messages()
    steps = np.diff([message.time for message in played])
    assert (steps.min(), steps.max()) == (0, SECOND // 100)


@pytest.mark.parametrize("stall", STALLS)
@pytest.mark.parametrize(("clock", "topic"), [("state", "joint_states"), ("command", "commands")])
def test_stamps_that_do_not_advance_are_a_fault(rig, stall, clock, topic):
    result = rig.replay(bag(rig, messages(3, **{clock: STALLS[stall]})))
    assert_one_fault(result, topic)
    assert result["alerts"][0]["start"] < 0.6


def test_the_fault_shows_while_the_robot_stands_up_and_ends_with_good_stamps(rig):
    def clock(time):
        return EPOCH + (0 if time < SECOND else time)

    rig.configure(modes={"standing_up": {}})
    (alert,) = rig.replay(bag(rig, messages(state=clock)))["alerts"]
    assert (alert["cause"], alert["level"]) == ("timestamps", "error")
    assert 1.5 < alert["end"] < 3


def test_zero_stamps_and_a_stray_repeat_are_no_fault(rig):
    def stray(time):
        return EPOCH + (time - SECOND // 100 if time % SECOND == SECOND // 2 else time)

    assert rig.replay(bag(rig, messages(state=stray, command=lambda _: 0)))["alerts"] == []


@pytest.mark.parametrize(
    "stalled",
    [
        lambda times: np.minimum(times, 1.5),
        lambda times: np.round(times, 1),
        lambda times: np.floor(times),
        lambda times: times % 0.5,
    ],
)
def test_rows_whose_time_does_not_advance_are_a_fault(rig, stalled):
    rows = record(3)
    rows[:, 0] = stalled(rows[:, 0])
    assert_one_fault(rig.replay(rows), "joint_states")


def test_a_row_that_is_written_twice_is_noted(rig):
    result = rig.replay(np.repeat(record(1), 2, axis=0))
    assert result["alerts"] == []
    assert "100 rows repeat the time" in result["notes"][0]


def test_a_restored_alert_waits_for_stamps_on_its_topic(rig):
    silent = [m for m in messages() if m.topic != "/commands" or m.time > EPOCH + 1.5 * SECOND]
    path = bag(rig, silent)
    setup = rig.setup()
    log, monitor = BagLog(path, setup.config, setup.robot.layout), offline_monitor(setup)
    restored = OpenAlert(1, "timestamps", "timestamps", "commands", "", None, "", False, False)
    log._intake.aligner.ask(RestoreAlerts((restored,)))
    alerts = [alert for frame in log.frames() for alert in monitor.step(frame).alerts]
    assert [alert.end for alert in alerts] == [None, pytest.approx(3.5, abs=0.1)]


def run_engine(rig, clock):
    engine, alerts = Engine(rig.config), {}
    for row in record(4)[::2]:
        state = {f"{joint}/position": row[1 + j] for j, joint in enumerate(JOINTS)}
        command = {f"{joint}/position": row[7 + j] for j, joint in enumerate(JOINTS)}
        result = engine.step(clock(round(row[0] * SECOND)) / SECOND, state, command)
        alerts |= {alert["id"]: alert for alert in result["alerts"]}
    return {"alerts": list(alerts.values()), "residuals": result["residuals"]}


@pytest.mark.parametrize("jump", JUMPS)
def test_a_clock_that_is_set_in_a_python_loop(rig, jump):
    result = run_engine(rig, JUMPS[jump])
    assert causes(result) == ["timestamps"]
    assert result["alerts"][0]["level"] == "info"
    assert result["alerts"][0]["start"] == pytest.approx(2, abs=0.01)
    assert result["residuals"]


def test_time_that_does_not_advance_in_a_python_loop(rig):
    assert_one_fault(run_engine(rig, STALLS["no seconds"]), "joint_states")
    with pytest.raises(InputError, match="must grow"):
        run_engine(rig, STALLS["constant"])


@pytest.mark.slow
def test_a_replay_file_gives_the_same_notice_and_fault(rig):
    def clock(time):
        return JUMPS["from 1970"](min(time, 3 * SECOND))

    live = rig.replay(bag(rig, messages(state=clock)), out=rig.folder / "out")
    assert_one_fault(live, "joint_states")
    assert live["alerts"][0]["start"] == pytest.approx(2, abs=0.1)
    assert rig.replay(rig.folder / "out")["alerts"] == live["alerts"]


@pytest.mark.slow
def test_check_and_baseline_refuse_stuck_times_and_take_a_jump(rig, tool):
    stuck, jumped = record(5), record(5)
    stuck[:, 0] = np.minimum(stuck[:, 0], 4.5)
    jumped[400:, 0] -= 5
    stuck_log = rig.log(stuck, "stuck.csv")
    assert rig.replay(stuck_log)["states"][-1]["state"] == "stale"
    code, text = tool("check", rig.config, stuck_log)
    assert (code, "do not advance" in text) == (1, True)
    code, text = tool("baseline", rig.config, stuck_log, "-o", "baseline.json")
    assert (code, "do not advance" in text) == (2, True)
    assert not (rig.folder / "baseline.json").exists()
    assert tool("check", rig.config, rig.log(jumped))[0] == 0
