"""Whatever happens to the robot, its topics and the monitor, ``healthy`` rests on evidence."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.worker import WorkerCondition
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.builder import build_monitor
from gap_monitor.monitor.health import health_of
from gap_monitor.signals.requests import Acknowledge, Pause, RestoreAlerts, Resume
from rigs.bags import EPOCH, leg_messages
from rigs.leg import POLICY, Rig, column, record
from rigs.messages import message
from rigs.worker import FakeWorker

SECONDS = 6
#: The time in s within which a large fault must have ended ``healthy``.
NOTICE_TIME = 2.0
#: How old, in s, a check's last verdict may be, and a topic's last message.
VERDICT_AGE = 0.3
MESSAGE_AGE = 0.6
#: What the checks of the test leg must have judged.
SCOPES = (Scope.CHANGE, Scope.STREAM, Scope.READINGS, Scope.RESPONSE, Scope.SILENCE)
MODES = {name: {"topic": "mode"} for name in ("off", "standing_up", "harness", "policy")}
KNEE = [column("q_knee"), column("v_knee")]


@cache
def rows_with(fault, start):
    def weaken(model, data, time):
        if time >= start:
            model.actuator_gainprm[1, 0], model.actuator_biasprm[1, 1:3] = 1.0, (-1.0, -0.05)

    if fault == "push":
        return record(SECONDS, push=(start, 99, 2.0))
    if fault == "weak":
        return record(SECONDS, alter=weaken)
    rows = record(SECONDS)
    knee = rows[round(100 * start) :, KNEE]
    noise = np.random.default_rng(0).normal(0, 0.2, knee.shape)
    spoilt = {"none": knee, "frozen": knee[0] * [1, 0], "noise": noise, "reversed": -knee}
    rows[round(100 * start) :, KNEE] = spoilt[fault]
    return rows


class Event(NamedTuple):
    kind: str
    start: float
    seconds: float

    def holds(self, time):
        return self.start <= time < self.start + self.seconds


KINDS = [
    *(f"{what} {topic}" for what in ("drop", "delay") for topic in ("joint_states", "commands")),
    *("off", "standing_up", "harness", "pause", "acknowledge", "restart", "dead", "hung"),
]
EVENTS = st.builds(
    Event,
    st.sampled_from(KINDS),
    st.integers(5, 50).map(lambda tenths: tenths / 10),
    st.sampled_from([0.1, 0.4, 1.5]),
)


def during(events, time):
    return [event.kind for event in events if event.holds(time)]


def messages_of(rows, events):
    """Each message's topic, arrival in ns and bytes, in order of arrival."""
    arrivals = []
    for sent in leg_messages(rows):
        time, topic = (sent.time - EPOCH) / 1e9, sent.topic.lstrip("/")
        if f"drop {topic}" not in during(events, time):
            late = [e for e in events if e.kind == f"delay {topic}" and e.holds(time)]
            held_until = max((event.start + event.seconds for event in late), default=time)
            arrivals.append((topic, EPOCH + round(held_until * 1e9), sent.raw))
    for tenth in range(10 * SECONDS):
        mode = next((kind for kind in during(events, tenth / 10) if kind in MODES), "policy")
        sent = message("/mode", "std_msgs/String", tenth / 10, data=mode)
        arrivals.append(("mode", EPOCH + tenth * 10**8, sent.raw))
    return sorted(arrivals, key=lambda arrival: arrival[1])


def ticks_of(setup, arrivals, events):
    """Yields the time, the tick and the state, through each restart of the monitor."""
    restarts = sorted({event.start for event in events if event.kind == "restart"})
    left_open = ()
    for start, end in zip([0, *restarts], [*restarts, SECONDS], strict=True):
        worker = FakeWorker(setup)
        monitor = build_monitor(setup, executor=worker, sensor_watch=None)
        requests, was = [RestoreAlerts(left_open)], []
        part = [arrival for arrival in arrivals if start <= (arrival[1] - EPOCH) / 1e9 < end]
        if not any(topic == "joint_states" for topic, *_ in part):
            continue
        for frame in StreamLog(iter(part), end - start, setup.config, setup.robot.layout).frames():
            time = (frame.stamp - EPOCH) / 1e9
            now = during(events, time)
            if ("pause" in now) != ("pause" in was):
                requests.append(Pause() if "pause" in now else Resume())
            if "acknowledge" in now:
                requests.append(Acknowledge())
            failure = next((kind for kind in now if kind in ("dead", "hung")), "working")
            worker.condition = WorkerCondition(failure)
            tick = monitor.step(replace(frame, requests=tuple(requests)))
            yield time, tick, health_of(monitor)
            requests, was, left_open = [], now, monitor.alerts.to_restore()


@pytest.fixture(scope="module")
def setups(tmp_path_factory):
    """By whether the config has the policy. With it, spoilt readings would be found twice."""
    rig = Rig(tmp_path_factory.mktemp("rig"))
    baseline = rig.baseline()
    plain = rig.configure(modes=MODES, episodes={"start": "hip/position > 99"}).setup()
    with_policy = rig.configure(policy=POLICY).setup()
    return {False: plain.with_baseline(baseline), True: with_policy.with_baseline(baseline)}


@settings(
    max_examples=40,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@example(fault="push", start=0.0, events=[Event("drop commands", 3.2, 0.4)])
@given(
    fault=st.sampled_from(["none", "push", "weak", "frozen", "noise", "reversed"]),
    start=st.sampled_from([0.0, 1.3, 3.0]),
    events=st.lists(EVENTS, min_size=2, max_size=7),
)
def test_healthy_needs_every_check_and_no_old_fault(setups, undiagnosed, fault, start, events):
    arrivals = messages_of(rows_with(fault, start), events)
    has_policy = fault in ("none", "push", "weak")
    judged_at = dict.fromkeys([*SCOPES, Scope.POLICY] if has_policy else SCOPES, -np.inf)
    for time, tick, state in ticks_of(setups[has_policy], arrivals, events):
        for result in tick.results.values():
            judged_at |= dict.fromkeys(result.coverage.judged & set(judged_at), time)
        if state != "healthy":
            continue
        assert fault == "none" or time < start + NOTICE_TIME
        assert time - min(judged_at.values()) <= VERDICT_AGE, judged_at
        for event in events:
            grace = MESSAGE_AGE if event.kind.startswith("drop") else 0.15
            is_blinding = not event.kind.startswith(("delay", "acknowledge", "restart"))
            assert not (is_blinding and event.holds(time) and event.holds(time - grace))


def test_the_same_run_without_a_fault_is_healthy_between_its_events(setups, undiagnosed):
    events = [Event("pause", 1, 0.4), Event("restart", 2.5, 0.1), Event("dead", 4, 0.4)]
    ticks = ticks_of(setups[True], messages_of(rows_with("none", 0), events), events)
    healthy = {round(time, 1) for time, _, state in ticks if state == "healthy"}
    assert healthy >= {0.9, 2.3, 3.8, 5.8}
