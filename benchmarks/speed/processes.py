"""Starting the monitor and its robot as processes, and reading what they use from /proc."""

import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import rclpy
from diagnostic_msgs.msg import DiagnosticArray

#: The ROS namespace of all that a bench starts.
NAMESPACE = "/robot"
#: s that a process gets to end after SIGINT, before it is killed.
STOP_TIMEOUT = 20
#: /proc counts memory in kB of 1,024 bytes.
MB_PER_KB = 1024 / 1e6


class ProcessStat(NamedTuple):
    state: str  # A letter; Z for a zombie.
    parent: int
    cpu_seconds: float  # In user and kernel mode together.
    niceness: int


def read_stat(folder):
    """From a process's or a thread's folder in /proc. None if it is gone."""
    try:
        text = Path(folder, "stat").read_text()
    except OSError:
        return None
    fields = text.rpartition(")")[2].split()  # The name, in brackets, may contain spaces.
    return ProcessStat(
        state=fields[0],
        parent=int(fields[1]),
        cpu_seconds=(int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"),
        niceness=int(fields[16]),
    )


def is_alive(pid):
    stat = read_stat(f"/proc/{pid}")
    return stat is not None and stat.state != "Z"


def cpu_seconds(pid):
    """Of all threads of one process."""
    return read_stat(f"/proc/{pid}").cpu_seconds


def niceness(pid):
    """The lowest of any of its threads."""
    stats = map(read_stat, Path(f"/proc/{pid}/task").iterdir())
    return min(stat.niceness for stat in stats if stat)


def process_tree(pid):
    """The ids of a process and, after it, of all its descendants."""
    pids = [pid]
    for child in _children(pid):
        pids += process_tree(child)
    return pids


def _children(pid):
    threads = Path(f"/proc/{pid}/task")
    if (threads / str(pid) / "children").exists():  # Not every kernel is built with this file.
        files = threads.glob("*/children")
        return [int(child) for file in files for child in file.read_text().split()]
    stats = {int(folder.name): read_stat(folder) for folder in Path("/proc").glob("[0-9]*")}
    return [child for child, stat in stats.items() if stat and stat.parent == pid]


def resident_mb(pid):
    return _status_mb(pid, "VmRSS")


def peak_resident_mb(pid):
    return _status_mb(pid, "VmHWM")


def _status_mb(pid, field):
    """0 for a process that has ended, but has not been waited for."""
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith(field):
            return int(line.split()[1]) * MB_PER_KB
    return 0.0


def joint_resident_mb(pids):
    """Of several processes together, with a library or a page that several share counted once."""
    anonymous_kb = 0
    largest_kb_by_file = Counter()
    for pid in pids:
        kb_by_file = Counter()
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        anonymous_kb += int(re.search(r"Pss_Anon: +(\d+)", rollup)[1])
        for line in Path(f"/proc/{pid}/smaps").read_text().splitlines():
            key, *values = line.split()
            if not key.endswith(":"):  # A mapping's first line, which ends with its file.
                file = " ".join(values[4:])
            elif key == "Rss:":
                kb_by_file[file] += int(values[0])
            elif key == "Anonymous:":  # The part of Rss that is not shared through the file.
                kb_by_file[file] -= int(values[0])
        largest_kb_by_file |= kb_by_file
    return (anonymous_kb + largest_kb_by_file.total()) * MB_PER_KB


class Program(subprocess.Popen):
    """A Python module that runs in the namespace, and prints to a file."""

    def __init__(self, module, arguments, output_path):
        self._output_path = output_path
        command = [sys.executable, "-m", module, *map(str, arguments)]
        command += ["--ros-args", "-r", f"__ns:={NAMESPACE}"]
        with output_path.open("w") as output:
            super().__init__(command, stdout=output, stderr=output)

    def output(self):
        return self._output_path.read_text()

    def stop(self):
        self.send_signal(signal.SIGINT)
        try:
            self.wait(STOP_TIMEOUT)
        except subprocess.TimeoutExpired:
            self.kill()


class Bench:
    """Starts programs, and listens to the diagnostics of the one monitor among them."""

    def __init__(self, node, folder):
        self.node = node
        self.folder = folder
        self.out = folder / "robot"  # The monitor's output folder.
        #: The last values of each diagnostic task, with its message under ``message``.
        self.statuses = {}
        self.programs = []
        node.create_subscription(DiagnosticArray, "/diagnostics", self._keep_statuses, 50)

    def _keep_statuses(self, diagnostics):
        for status in diagnostics.status:
            *_, namespace, task = status.name.split()
            if namespace == NAMESPACE:
                values = {pair.key: pair.value for pair in status.values}
                self.statuses[task] = values | {"message": status.message}

    @property
    def summary(self):
        """The monitor's last summary. It is empty until the first has come."""
        return self.statuses.get("summary", {})

    def summary_number(self, key):
        """A value of the summary, without its unit; 0 if there is none yet."""
        return float(self.summary.get(key, "0").split()[0])

    @property
    def ticks(self):
        return self.summary_number("ticks")

    def start(self, module, *arguments):
        program = Program(module, arguments, self.folder / f"{len(self.programs)}.txt")
        self.programs.append(program)
        return program

    def start_robot(self, plant_type):
        """One of ``robots.PLANTS``. It starts to move once its topics have subscribers."""
        return self.start("benchmarks.speed.robots", plant_type.__name__)

    def start_monitor(self, config, overrides=(), *, baseline=None, out=None):
        self.statuses.pop("summary", None)
        arguments = [f"--set={override}" for override in overrides]
        arguments.append(f"--out={out or self.out}")
        if baseline:
            arguments.append(f"--baseline={baseline}")
        return self.start("gap_monitor", "run", config, *arguments)

    def spin_until(self, condition, timeout=120):
        """After ``timeout`` s, raises ``TimeoutError`` with all that the programs have printed."""
        deadline = time.monotonic() + timeout
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError("\n".join(program.output() for program in self.programs))
            rclpy.spin_once(self.node, timeout_sec=0.05)

    def spin_for(self, seconds):
        end = time.monotonic() + seconds
        self.spin_until(lambda: time.monotonic() > end, timeout=seconds + 10)


@contextmanager
def open_bench(folder):
    """A ``Bench`` whose programs are all stopped at the end."""
    rclpy.init()
    bench = Bench(rclpy.create_node("benchmark"), folder)
    try:
        yield bench
    finally:
        for program in bench.programs:
            program.stop()
        bench.node.destroy_node()
        rclpy.shutdown()
