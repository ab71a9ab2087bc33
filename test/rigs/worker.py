"""A worker that fails on demand without a process, and jobs that misbehave in a real one."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from gap_monitor.checks.jobs import InlineExecutor, note_progress
from gap_monitor.checks.worker import WorkerCondition, WorkerStatus


class FakeWorker(InlineExecutor):
    """Runs jobs inline while ``condition`` is WORKING, and otherwise holds them until it is."""

    def __init__(self, setup):
        super().__init__(setup.config, setup.robot)
        self.condition = WorkerCondition.WORKING
        self._reported = None
        self._held = []

    def submit(self, job):
        self._held.append(job)

    def collect(self):
        while self._held and self.condition is WorkerCondition.WORKING:
            super().submit(self._held.pop(0))
        changes = () if self.condition is self._reported else (WorkerStatus(self.condition),)
        self._reported = self.condition
        return (*super().collect(), *changes)

    def discard(self):
        self._held.clear()


@dataclass
class GatedJob:
    """Writes its process's id to ``started``, and returns ``name`` once ``gate`` exists.

    Until then it makes ``progress``, or is ``busy`` without any.
    """

    folder: Path
    name: str = "done"
    meanwhile: str = "progress"
    may_be_shed: bool = True
    ballast: bytes = b""

    def run(self, config, robot):
        with (self.folder / "started").open("a") as started:
            print(os.getpid(), file=started)
        while not (self.folder / "gate").exists():
            if self.meanwhile == "progress":
                note_progress()
                time.sleep(0.01)
        return self.name
