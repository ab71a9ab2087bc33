"""Starting and ending a worker process."""

import gc
import multiprocessing
import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from gap_monitor.runtime.worker_process import serve
from gap_monitor.utils.child_process import python_command

#: Seconds that a worker is given to leave the ROS graph. Fast DDS would keep trying a killed
#: subscriber's shared memory, which slows the robot's publishers.
EXIT_GRACE = 2.0
_EXIT_POLL_PERIOD = 0.01  # s
_PIPE_BYTES = 1 << 16
#: A new interpreter's start-up code. ``multiprocessing`` would import the node's own modules too.
_ENTRY = "from gap_monitor.runtime.worker_process import serve; serve(*map(int, sys.argv[1:]))"


class WorkerProcess:
    """A process that runs ``serve``, and the node's ends of its two pipes.

    The process has a session of its own, so that Ctrl-C does not reach it. It exits when
    ``connection`` closes.
    """

    pid: int
    _exit_status: Callable[[], int | None]

    def __init__(self) -> None:
        self.connection, self._their_connection = multiprocessing.Pipe()
        self._beats, self._their_beats = multiprocessing.Pipe(duplex=False)
        os.set_blocking(self._beats.fileno(), False)

    @classmethod
    def forked(cls) -> "WorkerProcess":
        """A copy of this process. It is ready at once, and shares the libraries' memory.

        Call it before ROS has started, as a fork would copy the locks that ROS's threads hold.
        """
        worker = cls()
        gc.freeze()  # A garbage collection would write to every page that the two share.
        process = multiprocessing.get_context("fork").Process(target=worker._serve, daemon=True)
        with worker._their_connection, worker._their_beats:
            process.start()
        assert process.pid is not None
        worker.pid, worker._exit_status = process.pid, lambda: process.exitcode
        return worker

    @classmethod
    def spawned(cls, descriptors: Sequence[int] = ()) -> "WorkerProcess":
        """A new interpreter, which also inherits these file descriptors."""
        worker = cls()
        with worker._their_connection as connection, worker._their_beats as beats:
            pipes = [connection.fileno(), beats.fileno()]
            process = subprocess.Popen(
                [*python_command(_ENTRY), *map(str, pipes)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                # MuJoCo would otherwise probe for a display library, in a process of its own.
                env=os.environ | {"MUJOCO_GL": "disable"},
                start_new_session=True,
                pass_fds=[*pipes, *descriptors],
            )
        worker.pid, worker._exit_status = process.pid, process.poll
        return worker

    @property
    def has_ended(self) -> bool:
        return self._exit_status() is not None

    def take_beats(self) -> bytes:
        with suppress(BlockingIOError):
            return os.read(self._beats.fileno(), _PIPE_BYTES)
        return b""

    def end(self) -> None:
        """End the process, by force after ``EXIT_GRACE``, and wait for it."""
        deadline = time.monotonic() + EXIT_GRACE
        self._signal(signal.SIGTERM)
        self._signal(signal.SIGCONT)
        while not self.has_ended:
            if time.monotonic() > deadline:
                self._signal(signal.SIGKILL)
            time.sleep(_EXIT_POLL_PERIOD)

    def close_pipes(self) -> None:
        self.connection.close()
        self._beats.close()

    def _signal(self, number: signal.Signals) -> None:
        if not self.has_ended:  # Until it has been waited for, no other process can get its id.
            os.kill(self.pid, number)

    def _serve(self) -> None:
        os.setsid()
        self.close_pipes()
        serve(os.dup(self._their_connection.fileno()), self._their_beats.fileno())
