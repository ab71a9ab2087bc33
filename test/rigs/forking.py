"""Starting gap-monitor from a server that has already imported it, which saves seconds each."""

import multiprocessing
import os
import subprocess
import sys

from gap_monitor.cli.main import main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "gap_monitor.cli.loading",
        "gap_monitor.ros.node",
        "gap_monitor.ros.play",
        "gap_monitor.ros.sensor_node",
        "gap_monitor.ros.stand_in",
        "pytest",
    ]
)


def _run(arguments, output):
    os.setsid()
    with open(output, "a") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
            stream.reconfigure(line_buffering=True)
    sys.exit(main(arguments))


class ForkedTool:
    """gap-monitor in a session of its own, with the methods of ``subprocess.Popen`` that tests use.

    All that it prints is appended to the file ``output``.
    """

    def __init__(self, arguments, output):
        self._process = _CONTEXT.Process(target=_run, args=(arguments, output))
        self._process.start()
        self.pid = self._process.pid
        self.kill, self.terminate = self._process.kill, self._process.terminate

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def wait(self, timeout):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired("gap-monitor", timeout)
