"""From the user's files to a monitor, with every mistake in them found before it starts."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gap_monitor.config.load import load_config
from gap_monitor.config.schema import Config
from gap_monitor.diagnosis.baseline import load_baseline, save_baseline
from gap_monitor.diagnosis.healthy import Healthy
from gap_monitor.episodes.provenance import residual_settings
from gap_monitor.episodes.task import Task
from gap_monitor.errors import InputError
from gap_monitor.logs.csv_log import column_map
from gap_monitor.logs.opening import recorded_description
from gap_monitor.monitor import Monitor
from gap_monitor.policy.contract import Policy
from gap_monitor.policy.importing import import_contract
from gap_monitor.streams.definitions import UnknownTypeError
from gap_monitor.streams.frame import Layout
from gap_monitor.streams.intake import Intake
from gap_monitor.streams.modes import Modes
from gap_monitor.twin.joints import model_joints
from gap_monitor.twin.robot import Robot

if TYPE_CHECKING:  # Only a robot with such sensors pays for their libraries and kernels.
    from gap_monitor.perception.watcher import Watcher, World

#: Stands in until it is known whether the policy's contract has a rate.
_ANY_RATE = {"rate": 1.0}


@dataclass(frozen=True)
class Setup:
    config: Config
    robot: Robot
    task: Task
    policy: Policy | None = None
    healthy: Healthy | None = None
    #: The config's file and overrides, from which a worker process loads the same again.
    origin: tuple[str, ...] = ()
    world: "World | None" = None
    #: What a baseline has learned of range sensors and cameras, by topic.
    sensors: Mapping[str, Any] = field(default_factory=dict)
    #: Whether the baseline is the node's own, which more healthy motion may replace.
    is_resumed: bool = False
    #: What the policy's files have added to the config, as JSON.
    contract: str = "{}"

    @classmethod
    def load(
        cls,
        path: Path,
        overrides: Sequence[str] = (),
        baseline: Path | None = None,
        *,
        allow_code: bool = False,
        describe: Callable[[str], str] = lambda topic: recorded_description((), topic),
    ) -> "Setup":
        """``describe`` gets the text of a topic, for a config that takes its model from one."""
        config = load_config(path, overrides, _ANY_RATE)
        topic = config.model.topic if config.model and not config.model.path else None
        description = describe(topic) if topic else ""
        imported = import_contract(config, lambda: model_joints(config, description))
        contract = json.dumps(imported)
        config = load_config(path, overrides, imported)
        robot = Robot(config, description)
        policy = None
        if config.policy and not config.policy.external:
            policy = Policy(config, robot.layout, allow_code=allow_code)
            if config.observation:
                robot.layout = replace(robot.layout, observation=policy.observer.names())
        _check_sources(config, robot.layout)
        if config.csv:
            column_map(config.csv, robot.layout)
        task = Task(config, robot.layout, allow_code=allow_code)
        world = None
        if config.perception.sensors:
            from gap_monitor.perception.watcher import World

            world = World(config, robot)
        origin = str(path.absolute()), *overrides
        setup = cls(config, robot, task, policy, None, origin, world, contract=contract)
        return setup.with_baseline(baseline) if baseline else setup

    def with_baseline(self, path: Path) -> "Setup":
        healthy, sensors = load_baseline(path, residual_settings(self.config, self.robot))
        setup = replace(self, healthy=healthy, sensors=sensors)
        setup.watcher()
        return setup

    def save_baseline(self, path: Path) -> None:
        assert self.healthy is not None
        save_baseline(path, self.healthy, self.sensors, residual_settings(self.config, self.robot))

    def watcher(self, learning_time: float | None = None) -> "Watcher | None":
        if self.world is None:
            return None
        from gap_monitor.perception.watcher import Watcher

        return Watcher(self.config, self.robot, self.world, self.sensors, learning_time)

    def check_code(self) -> None:
        """Raises ``InputError`` if the config names code that was not allowed."""
        own = self.config.episodes.metrics.items()
        withheld = {
            f"episodes.metrics.{n}": m.callable for n, m in own if n not in self.task.functions
        }
        if self.policy and not self.policy.hash:
            withheld["policy.callable"] = str(self.policy.settings.callable)
        for key, target in withheld.items():
            raise InputError(
                f"{key} would run Python code ({target}). "
                "If you trust it, pass --allow-code (allow_code:=true to ros2 launch)"
            )

    def monitor(self) -> Monitor:
        self.check_code()
        parts = self.config, self.robot, self.task, self.policy, self.healthy, self.watcher()
        monitor = Monitor(*parts)
        if self.is_resumed and self.healthy:
            monitor.investigator.learn_beyond(self.healthy.seconds)
        return monitor


def settings_of(overrides: Mapping[str, object] | None) -> list[str]:
    """As ``--set`` takes them."""
    return [f"{key}={value}" for key, value in (overrides or {}).items()]


def _check_sources(config: Config, layout: Layout) -> None:
    Modes(config, layout)
    given = set(layout.defaults)
    for codec in Intake(config, layout).codecs:
        with suppress(UnknownTypeError):  # A bag may bring the definition, and a CSV needs none.
            codec.check_paths()
        if codec.source.GROUP == "command":
            given.update(layout.command[c] for own in codec.readings for c in own.columns if c >= 0)
    if absent := [name for name in layout.command if name not in given]:
        raise InputError(f"no command topic gives {', '.join(absent)}")
