"""Starting the monitor and its robot, and reading what they use from /proc."""

import os
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray

HERE = Path(__file__).parent


def family(pid):
    tasks = Path(f"/proc/{pid}/task")
    if (tasks / str(pid) / "children").exists():
        children = [int(n) for own in tasks.glob("*/children") for n in own.read_text().split()]
    else:
        children = [own for own in _pids() if _stat(own)[1:2] == [str(pid)]]
    return [pid, *(own for child in children for own in family(child))]


def _pids():
    return [int(own) for own in os.listdir("/proc") if own.isdigit()]


def _stat(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def cpu_seconds(pid):
    """Of all threads of one process."""
    return sum(map(int, _stat(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


def niceness(pid):
    """The least of any of its threads."""
    return min(int(_stat(f"{pid}/task/{own}")[16]) for own in os.listdir(f"/proc/{pid}/task"))


def megabytes(pid, field="VmRSS"):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def footprint(pids):
    """MB that are resident, with a library that several of them have loaded counted once."""
    own, files = 0, Counter()
    for pid in pids:
        mapped = Counter()
        for key, *rest in map(str.split, Path(f"/proc/{pid}/smaps").read_text().splitlines()):
            if not key.endswith(":"):
                name = " ".join(rest[4:])
            elif key == "Rss:":
                mapped[name] += int(rest[0])
            elif key == "Anonymous:":
                mapped[name], own = mapped[name] - int(rest[0]), own + int(rest[0])
        files |= mapped
    return (own + files.total()) * 1024 / 1e6


class Bench:
    """``summaries`` has the values of each monitor's last summary, by namespace."""

    def __init__(self, node, folder):
        self.node, self.folder, self.summaries, self.statuses = node, folder, {}, {}
        self._processes = []
        node.create_subscription(DiagnosticArray, "/diagnostics", self._keep, 50)

    def _keep(self, message):
        for status in message.status:
            *_, namespace, task = status.name.split()
            values = {own.key: own.value for own in status.values} | {"message": status.message}
            self.statuses[namespace, task] = values
            if task == "summary":
                self.summaries[namespace] = values

    def start(self, *words, namespace="/robot"):
        words = [sys.executable, *map(str, words), "--ros-args", "-r", f"__ns:={namespace}"]
        paths = [str(HERE.parents[1] / "test"), *filter(None, [os.environ.get("PYTHONPATH")])]
        with (self.folder / f"{len(self._processes)}.txt").open("w") as output:
            process = subprocess.Popen(
                words,
                stdout=output,
                stderr=output,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
            )
        process.log = Path(output.name)
        self._processes.append(process)
        return process

    def subject(self, name):
        return self.start(HERE / "subjects.py", name)

    def monitor(self, config, overrides=(), *more, namespace="/robot"):
        self.summaries.pop(namespace, None)
        options = [f"--set={own}" for own in overrides] + [f"--out={self.folder}{namespace}"]
        words = "-m", "gap_monitor", "run", config, *options, *more
        return self.start(*words, namespace=namespace)

    def count(self, key, namespace="/robot"):
        return float(self.summaries.get(namespace, {}).get(key, "0").split()[0])

    def until(self, condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError("\n".join(own.log.read_text() for own in self._processes))
            rclpy.spin_once(self.node, timeout_sec=0.05)

    def wait(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end, seconds + 10)

    def stop(self, *processes):
        for process in processes or self._processes:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def bench_in(folder):
    rclpy.init()
    bench = Bench(rclpy.create_node("benchmark"), folder)
    try:
        yield bench
    finally:
        bench.stop()
        bench.node.destroy_node()
        rclpy.shutdown()
