"""Which key of the config a fault points at."""

import re
from collections.abc import Iterator

from gap_monitor.alerts.alert import Alert
from gap_monitor.alerts.causes import Label
from gap_monitor.config.document import Key
from gap_monitor.config.entries import without_axis
from gap_monitor.config.schema import Config
from gap_monitor.config.sources import SourceConfig
from gap_monitor.signals.layout import Layout
from gap_monitor.utils.enums import StrEnum

#: The key for each cause that has one key. Others point at the signal or the topic that they name.
_KEY_BY_CAUSE: dict[str, Key] = {
    "action_scale": ("policy", "action_scale"),
    "observation": ("policy", "observation"),
    "policy_error": ("policy", "observation"),
    "gains": ("actuators", "kp"),
    "twin_diverged": ("actuators", "kp"),
    "saturation": ("actuators", "effort_limit"),
    "inertia": ("actuators", "armature"),
    "actuator_lag": ("actuators", "lag"),
    "command_delay": ("twin", "command_delay"),
    "fall": ("modes",),
    "overloaded": ("rate",),
}
#: The entry of a topic that each cause points at.
_TOPIC_KEY_BY_CAUSE = {
    "control_rate": "rate",
    "sensor_stale": "topic",
    "second_commander": "publishers",
    "timestamps": "stamp",
    "sensor_delay": "stamp",
}
#: Causes that lie in how the commands are read. Any other of the label ``contract`` does too.
_OF_COMMANDS = ("unresponsive", "dead_band")
#: The words by which an alert's message names a quantity of the base.
_BASE_WORDS = {
    "base/orientation": "quaternion|orientation",
    "base/angular_velocity": "gyro|angular.velocity|turn",
    "base/linear_velocity": "velocity|odometry",
}


class Mapped(StrEnum):
    """Which section of the config maps the data's signals."""

    BY_TOPICS = "topics"
    BY_COLUMNS = "csv"
    BY_FEATURES = "lerobot"


class ConfigKeys:
    def __init__(self, config: Config, layout: Layout, mapped: Mapped) -> None:
        self._config, self._layout, self._mapped = config, layout, mapped

    @property
    def is_for_table(self) -> bool:
        return self._mapped is Mapped.BY_COLUMNS

    def of_source(self, source: SourceConfig, entry: str) -> Key:
        if source.GROUP in ("state", "command"):
            return (source.GROUP, getattr(self._config, source.GROUP).index(source), entry)
        return (source.GROUP, entry) if source.GROUP in ("goal", "observation") else ("modes",)

    def of_signal(self, group: str, signal: str) -> Key:
        """The entry that says where a signal comes from, and how it is converted."""
        config, (part, _, quantity) = self._config, signal.rpartition("/")
        names = [signal, without_axis(signal)]
        if part != "base":
            names += [f"{{joint}}/{quantity}", "{joint}"]
        if self._mapped is Mapped.BY_FEATURES:
            return ("lerobot", "scale" if config.lerobot.scale else "unit")
        if self._mapped is Mapped.BY_COLUMNS and config.csv:
            name = next(_matching(names, list(config.csv.columns(group))), signal)
            return ("csv", group, name)
        sources = getattr(config, group)
        for source in sources:
            if part == "base" or not source.joints or part in source.joints:
                for name in _matching(names, list(config.entries(source))):
                    return (*self.of_source(source, "fields"), name)
        return self.of_source(sources[0], "fields")

    def of_alert(self, alert: Alert) -> Key:
        config, cause = self._config, alert.cause
        if any(sensor.topic == alert.where for sensor in config.perception.sensors):
            return ("perception",)
        if cause == "fall" and "sensor_frame" in alert.rivals:
            return self.of_signal("state", "base/orientation_x")
        if key := self._of_mechanics(alert) or _KEY_BY_CAUSE.get(cause):
            return key
        if cause == "timestamps" and self._mapped is Mapped.BY_COLUMNS:
            return ("csv", "time")
        is_of_commands = alert.label is Label.CONTRACT or cause in _OF_COMMANDS
        if cause in _TOPIC_KEY_BY_CAUSE:
            of_commands = config.command if is_of_commands or cause == "control_rate" else ()
            usual = (*of_commands, *config.state)[0]
            source = next((s for s in config.sources if s.topic == alert.where), usual)
            is_slow = cause == "sensor_stale" and alert.unit == "Hz"
            return self.of_source(source, "rate" if is_slow else _TOPIC_KEY_BY_CAUSE[cause])
        if cause == "action_offset" and config.policy and config.policy.runs_on_tick:
            return ("policy", "default_pose")
        if cause == "joint_order" and self._mapped is Mapped.BY_TOPICS:
            return self.of_source(config.command[-1], "joints")
        if is_of_commands:
            return self.of_signal("command", self._command_at(alert.where))
        if alert.label is Label.SENSING:
            return self.of_signal("state", self._reading_at(alert))
        return ("model", "path") if config.model else ("drive",)

    def _of_mechanics(self, alert: Alert) -> Key:
        drive = self._config.drive
        has_policy = self._config.policy and self._config.policy.runs_on_tick
        if alert.cause == "action_scale" and not has_policy:
            return self.of_signal("command", self._command_at(alert.where))
        if self._config.rotors and alert.cause in ("joint_order", "geometry"):
            return ("rotors", "at" if alert.cause == "joint_order" else "spin")
        if alert.cause == "actuator_strength" and drive:
            return ("drive",)
        if alert.cause == "actuator_strength":
            return ("rotors", "max_thrust") if self._config.rotors else ("actuators", "strength")
        if alert.cause == "geometry" and drive:
            return ("drive", "wheelbase" if drive.is_steered else "turn_efficiency")
        return ()

    def _command_at(self, where: str) -> str:
        actions = self._layout.actions
        return next((name for name in actions if name.rpartition("/")[0] == where), actions[0])

    def _reading_at(self, alert: Alert) -> str:
        """The state signal that an alert is about."""
        layout, text = self._layout, alert.message.partition(". ")[0].lower()
        if alert.where in layout.state:
            return alert.where
        if alert.where in layout.joints or (layout.joints and alert.where != "base"):
            joint = alert.where if alert.where in layout.joints else layout.joints[0]
            is_of_velocity = re.search("velocity (is|reads)|/velocity", text)
            return f"{joint}/{'velocity' if is_of_velocity else 'position'}"
        found = [
            (match.start(), name)
            for name, words in _BASE_WORDS.items()
            if (match := re.search(words, text))
        ]
        return min(found, default=(0, "base/position"))[1]


def _matching(names: list[str], entries: list[str]) -> Iterator[str]:
    """The entries that are one of ``names``, and then those that give one axis of it."""
    yield from (name for name in names if name in entries)
    yield from (entry for entry in entries if without_axis(entry) in names)
