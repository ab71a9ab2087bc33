"""Loading the user's files, so that every mistake in them is found before a monitor starts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from gap_monitor.checks.agents.baseline import BehaviorBaseline
from gap_monitor.checks.dynamics.baseline import Baseline
from gap_monitor.checks.dynamics.baseline_file import BASELINE, Origin, baseline_text, load_baseline
from gap_monitor.checks.perception.watch import SensorBaselines
from gap_monitor.config.load import load_config
from gap_monitor.config.schema import Config
from gap_monitor.config.values import FUNCTION_KEYS
from gap_monitor.episodes.provenance import residual_settings
from gap_monitor.episodes.task import Task
from gap_monitor.io.logs.csv_columns import column_map
from gap_monitor.io.messages.definitions import UnknownTypeError
from gap_monitor.io.sync.intake import Intake
from gap_monitor.policy.contract import Policy
from gap_monitor.policy.importing import import_contract
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.modes import Modes
from gap_monitor.twin.loading.joint_tree import joint_parents
from gap_monitor.twin.parts.joints import model_joints
from gap_monitor.twin.robot import Robot
from gap_monitor.twin.training import with_trained_ranges
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.json_types import JsonObject
from gap_monitor.utils.output import OutputFile
from gap_monitor.utils.unit_names import may_be_same_unit, unit_name
from gap_monitor.utils.user_code import not_allowed

if TYPE_CHECKING:  # Only a robot with cameras or range sensors loads these at run time.
    from gap_monitor.checks.perception.references import PerceptionReferences
    from gap_monitor.checks.perception.watcher import SensorWatcher

#: A placeholder control rate for the first pass over the config. The real rate may come from the
#: policy's contract, which has not been read at that point.
_ANY_RATE = {"rate": 1.0}


def no_description(topic: str) -> NoReturn:
    """The default ``describe`` of ``Setup.load``, for when no topic can supply the model."""
    raise InputError(f"the log has no {topic}; give the model with --set model.path=FILE")


@dataclass(frozen=True, kw_only=True)
class Setup:
    """The loaded config, model, policy and baseline, from which ``builder`` builds monitors."""

    config_path: Path
    config: Config
    robot: Robot
    task: Task
    policy: Policy | None = None
    #: What the robot's range sensors and cameras should see.
    perception: "PerceptionReferences | None" = None
    baseline: Baseline | None = None
    baseline_path: Path | None = None
    baseline_unit: str = ""  # The unit that the baseline's file names, if it names one.
    #: The baseline of each range sensor and camera, by topic, as stored in a baseline file.
    sensor_baselines: Mapping[str, JsonObject] = field(default_factory=dict)
    behavior: BehaviorBaseline = field(default_factory=dict)  # Of the people and vehicles around.
    #: Whether the node learned ``baseline`` itself in an earlier run. If so, a fit to more healthy
    #: motion may replace it.
    is_resumed: bool = False

    @classmethod
    def load(
        cls,
        path: Path,
        overrides: Sequence[str] = (),
        baseline: Path | None = None,
        *,
        allow_code: bool = False,
        describe: Callable[[str], str] = no_description,
    ) -> "Setup":
        """Load and validate the config at ``path``, and the files that it names.

        ``overrides`` are ``KEY=VALUE``, as ``--set`` takes them. If the config takes its model from
        a topic, ``describe`` is called with that topic and returns the model's text. Raises
        ``InputError`` on unusable input.
        """
        # The config names the policy's files, whose contract then fills in more of the config.
        draft = load_config(path, overrides, _ANY_RATE)
        topic = draft.model.topic if draft.model and not draft.model.path else None
        description = describe(topic) if topic else ""
        contract = import_contract(
            draft,
            lambda: model_joints(draft, description),
            lambda: joint_parents(draft, description),
        )
        config = load_config(path, overrides, contract)

        robot = Robot(config, description)
        config = with_trained_ranges(config, robot)
        policy = None
        if config.policy and config.policy.runs_on_tick:
            policy = Policy(config, robot.layout, allow_code=allow_code)
            if config.observation:
                robot.layout = replace(robot.layout, observation=policy.observation.names())
        _validate_sources(config, robot.layout)
        if config.agents and (robot.base or robot.drive) and not robot.is_located:
            raise InputError("agents needs the base's position; add a topic with it to state")
        setup = cls(
            config_path=path.absolute(),
            config=config,
            robot=robot,
            policy=policy,
            task=Task(config, robot.layout, allow_code=allow_code),
            perception=_load_perception(config, robot),
        )
        return setup.with_baseline(baseline) if baseline else setup

    @property
    def named_policy(self) -> Policy | None:
        """The policy that records name: the one that runs on the tick, or a camera policy."""
        camera_policy = self.perception.policy if self.perception else None
        return camera_policy.contract if camera_policy else self.policy

    def in_namespace(self, namespace: str) -> "Setup":
        """The setup of the unit that runs in a ROS namespace. Its ``config.name`` is the unit's."""
        name = unit_name(self.config.name, namespace)
        return replace(self, config=self.config.model_copy(update={"name": name}))

    def files(self) -> list[Path]:
        """The files that the setup was loaded from, which no output may replace."""
        named = [self.config_path, *paths_in(self.config.model_dump()), *self.robot.identity.files]
        if self.baseline_path:
            named.append(self.baseline_path)
        return [path for path in named if path.is_file()]

    @property
    def has_baseline(self) -> bool:
        return bool(self.baseline or self.behavior)

    @property
    def other_unit(self) -> str:
        """The unit that the baseline was learned on, if that is another than this; else empty."""
        is_named = self.has_baseline and self.baseline_unit
        is_other = is_named and not may_be_same_unit(self.baseline_unit, self.config.name)
        return self.baseline_unit if is_other else ""

    def with_baseline(self, path: Path) -> "Setup":
        stored = load_baseline(path, self._origin())
        setup = replace(
            self,
            baseline=stored.baseline,
            baseline_path=path.absolute(),
            baseline_unit=stored.unit,
            sensor_baselines=stored.sensors,
            behavior=stored.behavior,
        )
        setup.watcher()  # Building a watcher raises if a sensor's baseline is damaged.
        return setup

    def baseline_text(self) -> str:
        """The content of the baseline's file, which names this unit."""
        assert self.has_baseline
        return baseline_text(self.baseline, self.sensor_baselines, self.behavior, self._origin())

    def save_baseline(self, path: Path) -> None:
        """Write the baseline. Raises ``InputError`` rather than replace another kind of file."""
        OutputFile(path, BASELINE).write_text(self.baseline_text())

    def _origin(self) -> Origin:
        return Origin(
            unit=self.config.name,
            settings=residual_settings(self.config, self.robot),
            assets=self.robot.identity.asset_hashes,
        )

    def watcher(self, learning_time: float | None = None) -> "SensorWatcher | None":
        """A new in-process watcher of the range sensors and cameras; None if there are none."""
        if self.perception is None:
            return None
        from gap_monitor.checks.perception.watcher import SensorWatcher

        baselines = SensorBaselines.stored(self.sensor_baselines, is_resumed=self.is_resumed)
        return SensorWatcher(self.config, self.robot, self.perception, baselines, learning_time)

    def check_code(self) -> None:
        """Raises ``InputError`` if the config names code that was not allowed."""
        withheld = [
            (f"episodes.metrics.{name}", metric.callable)
            for name, metric in self.config.episodes.metrics.items()
            if name not in self.task.functions
        ]
        if self.policy and not self.policy.hash:
            withheld.append(("policy.callable", str(self.policy.settings.callable)))
        if withheld:
            raise not_allowed(*withheld[0])


def paths_in(entry: object) -> Iterator[Path]:
    """The paths at any depth of a dumped config, and the files of its ``file.py:function``."""
    if isinstance(entry, Path):
        yield entry
    elif isinstance(entry, list | tuple):
        for element in entry:
            yield from paths_in(element)
    elif isinstance(entry, dict):
        yield from paths_in(list(entry.values()))
        modules = (str(entry.get(key)).rpartition(":")[0] for key in FUNCTION_KEYS)
        yield from (Path(module) for module in modules if module.endswith(".py"))


def _load_perception(config: Config, robot: Robot) -> "PerceptionReferences | None":
    if not config.perception.sensors:
        return None
    from gap_monitor.checks.perception.references import PerceptionReferences

    return PerceptionReferences(config, robot)


def _validate_sources(config: Config, layout: Layout) -> None:
    """Refuse modes, topics and CSV columns that do not fit the robot's signals."""
    Modes(config, layout)
    commanded = set(layout.defaults)
    for codec in Intake(config, layout).codecs:
        with suppress(UnknownTypeError):  # A bag may bring the definition, and a CSV needs none.
            codec.check_paths()
        if codec.source.GROUP == "command":
            columns = (column for reading in codec.readings for column in reading.columns)
            commanded.update(layout.command[column] for column in columns if column >= 0)
    if missing := [name for name in layout.command if name not in commanded and config.command]:
        raise InputError(f"no command topic gives {', '.join(missing)}")
    if config.csv:
        column_map(config.csv, layout)
