"""SIGKILL at random moments, on one output folder: what was published must be on the disk."""

import json
import random
import time
from contextlib import suppress

import subjects
from processes import bench_in, family

from gap_monitor.msg import EpisodeRecord
from gap_monitor.recording.opening import open_logs
from gap_monitor.ros import convert
from gap_monitor.ros.subscriptions import LATCHED

STAND_IN = "-m", "gap_monitor", "stand-in", "arm", "--fault=none"


def stored_in(folder):
    for line in (folder / "records.jsonl").read_text().splitlines():
        with suppress(ValueError):
            yield json.loads(line)


def is_alive(pid):
    with suppress(OSError), open(f"/proc/{pid}/stat") as file:
        return file.read().rpartition(")")[2].split()[0] != "Z"
    return False


def kills(args, folder):
    config, out = subjects.config_folder() / "arm.yaml", folder / "robot"
    setup, rng = subjects.Setup.load(config), random.Random(0)
    published, missing, relearned, workers = [], [], 0, []
    with bench_in(folder) as bench:
        bench.node.create_subscription(
            EpisodeRecord,
            "/robot/gap_monitor/episodes",
            lambda message: published.append(convert.record_of(message)),
            LATCHED,
        )
        first = bench.monitor(config)
        robot = bench.start(*STAND_IN)
        bench.until((out / "learned.json").exists)
        bench.stop(first)
        for count in range(args.kills):
            if count % 2:  # Fast DDS slows a publisher for each dead reader of the last 20 s.
                bench.stop(robot)
                robot = bench.start(*STAND_IN)
            before = set(out.glob("replays/*"))
            monitor = bench.monitor(config, [f"episodes.duration={rng.choice([0.5, 1, 20])}"])
            bench.until(lambda: set(out.glob("replays/*")) - before)  # noqa: B023
            began = time.time()
            bench.wait(rng.uniform(0, 2.5))
            time.sleep(rng.uniform(0, 0.05))
            workers += family(monitor.pid)[1:]
            monitor.kill()
            killed = time.time()
            monitor.wait()
            relearned += "going on from the baseline" not in monitor.log.read_text()
            files = sorted(set(out.glob("replays/*")) - before)
            logs = open_logs(files, setup.config, setup.robot.layout)
            stamps = [frame.stamp / 1e9 for log in logs for frame in log.frames()]
            missing.append(killed - max(stamps, default=began))
        bench.wait(3)
    stored = {(own["run_id"], own["stamp"]): own["metrics"] for own in stored_in(out)}
    lost = sum(stored.get((own["run_id"], own["stamp"])) != own["metrics"] for own in published)
    yield f"{args.kills} kills: {lost} of {len(published)} published records are not on the disk"
    yield f"every replay opened, and lacked at most {max(missing):.2f} s"
    yield f"{relearned} restarts lost the baseline; {sum(map(is_alive, workers))} workers were left"
