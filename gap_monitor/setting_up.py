"""From the user's files to a monitor, with every mistake in them found before it starts."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from gap_monitor.config.load import load_config
from gap_monitor.config.schema import Config
from gap_monitor.diagnosis.baseline import load_baseline
from gap_monitor.diagnosis.healthy import Healthy
from gap_monitor.episodes.provenance import residual_settings
from gap_monitor.logs.csv_log import column_map
from gap_monitor.monitor import Monitor
from gap_monitor.twin.robot import Robot


@dataclass(frozen=True)
class Setup:
    config: Config
    robot: Robot
    healthy: Healthy | None = None
    allow_code: bool = False

    @classmethod
    def load(
        cls,
        path: Path,
        overrides: Iterable[str] = (),
        baseline: Path | None = None,
        *,
        allow_code: bool = False,
    ) -> "Setup":
        config = load_config(path, overrides)
        robot = Robot(config)
        if config.csv:
            column_map(config.csv, robot.layout)
        healthy = load_baseline(baseline, residual_settings(config, robot)) if baseline else None
        return cls(config, robot, healthy, allow_code)

    def monitor(self) -> Monitor:
        return Monitor(self.config, self.robot, self.healthy, allow_code=self.allow_code)
