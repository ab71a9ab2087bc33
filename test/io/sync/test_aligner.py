"""Frames from two state topics and a command topic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gap_monitor.io.sync.aligner import FrameAligner
from gap_monitor.io.sync.clock import SenderClock
from gap_monitor.signals.frame import Sample
from rigs.leg import Rig

MS = 10**6
START = 1_700_000_000 * 10**9
TWO_TOPICS = [{"topic": name, "joints": [name], "rate": 100} for name in ("hip", "knee")]


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    return Rig(tmp_path_factory.mktemp("rig")).configure(state=TWO_TOPICS).setup()


def traffic(rng, count=100, jump=0):
    """Two state topics with jittered stamps, and headerless commands.

    Halfway through, the stamps jump by ``jump`` ns.
    """
    samples = []
    for i in range(count):
        now = START + 10 * MS * i
        clock_offset = jump if i >= 50 else 0
        for source, columns in enumerate([(0, 1), (3, 4)]):
            stamp = now + int(rng.integers(-MS, MS)) + clock_offset
            sent = now + MS + int(rng.integers(MS))
            samples.append(Sample(source, columns, np.full(2, float(i)), stamp, sent, sent))
        if i % 2 == 0:
            sent = now + 3 * MS
            samples.append(Sample(2, (0, 1), np.full(2, float(i)), 0, sent, sent))
    return sorted(samples, key=lambda sample: sample.sent)


def align(setup, samples, poll_every=1, through=None):
    """The frames, and what took the samples. ``through`` makes a filter in front of the aligner."""
    aligner = FrameAligner(setup.config, setup.robot.layout)
    frames = []
    receiver = through(aligner.push) if through else aligner
    for i, sample in enumerate(samples):
        receiver.push(sample)
        if i % poll_every == 0:
            frames += aligner.poll(sample.arrived)
    if through:
        receiver.release()
    return frames + aligner.finish(), receiver


def content(frames):
    return [
        (f.time, f.jumped, *(array.tobytes() for array in (*f.state, *f.command, f.topics.counts)))
        for f in frames
    ]


@given(st.integers(0, 1000), st.integers(2, 80))
def test_frames_do_not_depend_on_when_polls_fall(setup, seed, poll_every):
    samples = traffic(np.random.default_rng(seed))
    frames, _ = align(setup, samples)
    assert content(align(setup, samples, poll_every)[0]) == content(frames)
    rows = np.concatenate([frame.state.rows for frame in frames])
    assert len(frames) == 50
    assert rows[:, 0].tolist() == rows[:, 3].tolist() == list(range(99))


@pytest.mark.parametrize("jump", [0, -3600_000 * MS, 3600_000 * MS])
@pytest.mark.parametrize("seed", range(3))
def test_frames_are_equal_with_and_without_message_filters(setup, seed, jump):
    pytest.importorskip("message_filters", reason="message_filters is not installed")
    from gap_monitor.ros.joining import Joiner

    samples = traffic(np.random.default_rng(seed), jump=jump)
    del samples[30], samples[61]
    joined, joiner = align(setup, samples, through=lambda push: Joiner([0, 1], 100, push))
    assert joiner.matched >= 95
    assert [(f.time, f.state.rows.tobytes()) for f in joined] == [
        (f.time, f.state.rows.tobytes()) for f in align(setup, samples)[0]
    ]


@pytest.mark.parametrize("jump", [-3600_000 * MS, -200 * MS, 3600_000 * MS])
def test_a_clock_jump_is_flagged_and_time_runs_on(setup, jump):
    frames, _ = align(setup, traffic(np.random.default_rng(0), jump=jump))
    assert sum(frame.jumped for frame in frames) == 1
    assert all(0 < step < 45 * MS for step in np.diff([frame.time for frame in frames]))
    assert frames[-1].time - frames[-1].command.times[-1] == pytest.approx(17 * MS, abs=11 * MS)


@pytest.mark.parametrize("knows_of_pause", [True, False])
def test_a_backlog_with_a_hole_is_no_jump_of_a_clock(setup, knows_of_pause):
    """The node stands from 1 s to 4.6 s, and its socket is full from 3 s on."""
    aligner, clock, frames = FrameAligner(setup.config, setup.robot.layout), SenderClock(), []
    samples = [s for s in traffic(np.random.default_rng(0), 600) if s.source == 0]
    batches = [samples[i : i + 4] for i in range(0, 100, 4)] + [samples[100:300] + samples[460:470]]
    batches += [samples[i : i + 4] for i in range(470, 600, 4)]
    for batch in batches:
        now = batch[-1].sent + MS
        if len(batch) > 4 and knows_of_pause:
            clock.note_stall(3700 * MS)
        stamps = [(s.sent, max(s.sent, now - 100 * MS)) for s in batch]
        for sample, sent in zip(batch, clock.send_times(stamps, now, now), strict=True):
            aligner.push(sample._replace(sent=sent, arrived=now))
            aligner.push(sample._replace(source=1, columns=(3, 4), sent=sent, arrived=now))
        frames += aligner.poll(now)
    problems = {fault.problem for frame in frames for fault in frame.topics.stamp_faults}
    assert problems == (set() if knows_of_pause else {"jumped"})
