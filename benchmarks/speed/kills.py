"""SIGKILL at random moments, on one output folder: what was published must be on the disk."""

import json
import random
import time
from contextlib import suppress
from typing import NamedTuple

from benchmarks.speed.processes import NAMESPACE, is_alive, open_bench, process_tree
from gap_monitor.demo.plant import config_folder
from gap_monitor.monitor.setup import Setup
from gap_monitor.msg import EpisodeRecord
from gap_monitor.recording.opening import open_logs
from gap_monitor.recording.stored_baselines import BASELINE_NAME
from gap_monitor.ros import convert
from gap_monitor.ros.subscriptions import LATCHED

#: s. Several short episodes end before a kill, and the long one is open at it.
EPISODE_DURATIONS = [0.5, 1, 20]
#: s for which a monitor records at most, before it is killed.
MAX_LIFETIME = 2.5
#: s that the last worker gets to notice that its node is gone.
WORKER_GRACE = 3


class Kill(NamedTuple):
    missing_seconds: float  # From the last frame in its replay to the kill.
    had_lost_baseline: bool  # It had started without the one that was learned before.
    worker_pids: list[int]


def measure_kills(options, folder):
    setup = Setup.load(config_folder() / "arm.yaml")
    rng = random.Random(0)
    published = []
    kills = []
    with open_bench(folder) as bench:
        bench.node.create_subscription(
            EpisodeRecord,
            f"{NAMESPACE}/gap_monitor/episodes",
            lambda message: published.append(convert.record_of(message)),
            LATCHED,
        )
        first_monitor = bench.start_monitor(setup.config_path)
        robot = start_arm(bench)
        bench.spin_until((bench.out / BASELINE_NAME).exists)
        first_monitor.stop()
        for count in range(options.kills):
            if count % 2:  # Fast DDS slows a publisher for each dead reader of the last 20 s.
                robot.stop()
                robot = start_arm(bench)
            kills.append(start_and_kill_monitor(bench, setup, rng))
        bench.spin_for(WORKER_GRACE)

    lost = count_lost_records(published, bench.out / "records.jsonl")
    yield f"{len(kills)} kills: {lost} of {len(published)} published records are not on the disk"
    missing = max(kill.missing_seconds for kill in kills)
    yield f"every replay opened, and lacked at most {missing:.2f} s"
    lost_baselines = sum(kill.had_lost_baseline for kill in kills)
    orphans = sum(is_alive(pid) for kill in kills for pid in kill.worker_pids)
    yield f"{lost_baselines} restarts lost the baseline; {orphans} workers were left"


def start_arm(bench):
    return bench.start("gap_monitor", "stand-in", "arm", "--fault=none")


def start_and_kill_monitor(bench, setup, rng):
    old_replays = set(bench.out.glob("replays/*"))

    def new_replays():
        return sorted(set(bench.out.glob("replays/*")) - old_replays)

    overrides = [f"episodes.duration={rng.choice(EPISODE_DURATIONS)}"]
    monitor = bench.start_monitor(setup.config_path, overrides)
    bench.spin_until(new_replays)
    recording_since = time.time()
    bench.spin_for(rng.uniform(0, MAX_LIFETIME))
    time.sleep(rng.uniform(0, 0.05))  # Spinning tends to end just after the node has published.
    worker_pids = process_tree(monitor.pid)[1:]
    monitor.kill()
    killed_at = time.time()
    monitor.wait()

    logs = open_logs(new_replays(), setup.config, setup.robot.layout)
    stamps = [frame.stamp / 1e9 for log in logs for frame in log.frames()]
    return Kill(
        missing_seconds=killed_at - max(stamps, default=recording_since),
        had_lost_baseline="going on from the baseline" not in monitor.output(),
        worker_pids=worker_pids,
    )


def count_lost_records(published, records_path):
    """Those that the file does not have, or has with other metrics."""
    stored_metrics = {}
    for line in records_path.read_text().splitlines():
        with suppress(ValueError):  # A kill may have cut the line short.
            stored = json.loads(line)
            stored_metrics[stored["run_id"], stored["stamp"]] = stored["metrics"]
    return sum(
        stored_metrics.get((record.run_id, record.stamp)) != record.to_json()["metrics"]
        for record in published
    )
