"""The demo over ROS 2: a monitor and a stand-in robot as two processes, and a listener."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import rclpy

from gap_monitor.monitor.summary import RunSummary
from gap_monitor.ros.listener import Listener
from gap_monitor.ros.process import running
from gap_monitor.utils.child_process import python_command
from gap_monitor.utils.errors import InputError

#: Timeout for start-up, in s. It is long because a first run includes compiling.
START_UP_TIMEOUT = 120.0
#: Time in s that a child process gets to stop after SIGINT, before it is killed.
STOP_TIMEOUT = 10
#: An error message shows this many characters from the end of the child processes' output.
_OUTPUT_SHOWN = 2000


@contextmanager
def _child(
    arguments: Sequence[str], namespace: str, output: IO[str]
) -> Iterator[subprocess.Popen[str]]:
    """Run ``gap-monitor`` with ``arguments`` as a child process, and stop it on leaving."""
    ros_args = ["--ros-args", "-r", f"__ns:={namespace}"]
    command = [*python_command("import gap_monitor.__main__"), *arguments, *ros_args]
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, text=True
    )
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(STOP_TIMEOUT)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def run_demo(
    monitor_arguments: Sequence[str],
    robot_arguments: Sequence[str],
    seconds: float,
    on_event: Callable[[str, Any], None],
) -> RunSummary:
    """Run the monitor and the robot for ``seconds``, and summarize what the monitor published."""
    namespace = f"/demo_{os.getpid()}"
    with running("demo") as (node, stop), tempfile.TemporaryFile("w+") as output:
        listener = Listener(node, namespace, on_event)
        deadline = time.monotonic() + START_UP_TIMEOUT + 2 * seconds

        def listen(done: Callable[[], object], *children: subprocess.Popen[str]) -> None:
            while not (stop or done()):
                rclpy.spin_once(node, timeout_sec=0.1)
                ended = any(child.poll() is not None for child in children)
                if not stop and (ended or time.monotonic() > deadline):
                    output.seek(0)
                    raise InputError(
                        f"the demo broke off:\n{output.read()[-_OUTPUT_SHOWN:].strip()}"
                    )

        with ExitStack() as stack:
            monitor = stack.enter_context(_child(monitor_arguments, namespace, output))
            listen(lambda: listener.values, monitor)
            robot = stack.enter_context(_child(robot_arguments, namespace, output))
            listen(lambda: listener.tick.time >= seconds, monitor, robot)
            # Stop the monitor first, so that it does not report the stopped robot as silent.
            monitor.send_signal(signal.SIGINT)
            deadline = time.monotonic() + STOP_TIMEOUT
            while monitor.poll() is None and time.monotonic() < deadline:
                rclpy.spin_once(node, timeout_sec=0.02)
            for _ in range(50):  # Receive the monitor's last messages.
                rclpy.spin_once(node, timeout_sec=0.002)
        return listener.summary()
