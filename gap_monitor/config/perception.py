"""The config's ``perception`` section: range sensors and cameras."""

from functools import cached_property
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, model_validator

from gap_monitor.config.values import (
    ConfigSection,
    File,
    Flag,
    Folder,
    Number,
    Topic,
    as_list,
    choice,
    one_of,
)

SCAN = "sensor_msgs/msg/LaserScan"
CLOUD = "sensor_msgs/msg/PointCloud2"
IMAGE = "sensor_msgs/msg/Image"
COMPRESSED = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
TRANSFORMS = "tf2_msgs/msg/TFMessage"

#: The most range sensors and cameras, counted together.
MAX_SENSORS = 16

Vector = tuple[Number, Number, Number]


def type_among(*types: str) -> BeforeValidator:
    """Takes one of these message types, with or without its package, and gives its full name."""
    full_names = {name.rpartition("/")[2]: name for name in types}
    choose = one_of("type", full_names)
    return BeforeValidator(lambda raw: full_names[choose(str(raw).rpartition("/")[2])])


class MountConfig(ConfigSection):
    """Where a sensor sits, with x forward and z up even if its data has optical axes."""

    body: str = Field(
        default="base",
        description="The model's body that carries it. With a fixed base, `base` is the world.",
    )
    position: Vector = Field(default=(0, 0, 0), description="Its x, y and z on that body, in m.")
    rpy: Vector = Field(
        default=(0, 0, 0), description="Its roll, pitch and yaw on that body, in rad."
    )


class MaskConfig(ConfigSection):
    """A box in which range readings come from the robot itself or its load, and are left out."""

    body: str = Field(default="base", description="The model's body that the box moves with.")
    low: Vector = Field(description="The x, y and z of one corner, in m.")
    high: Vector = Field(description="The x, y and z of the opposite corner, in m.")


class SensorConfig(ConfigSection):
    """What range sensors and cameras have in common."""

    GROUP: ClassVar[str] = "perception"

    topic: Topic = Field(
        description="The topic's name. Without a leading `/`, it lies in the node's namespace."
    )
    type: str
    looks: Number = Field(
        default=8.0, ge=1, le=30, description="How many messages a second are checked, at most."
    )
    timeout: Number = Field(
        default=1.5,
        ge=0.2,
        le=3600,
        description="How long the topic may be silent before it counts as stale, in s.",
    )

    @classmethod
    def _expand_short_form(cls, raw: Any) -> Any:
        return {"topic": raw} if isinstance(raw, str) else raw


class RangeSensorConfig(SensorConfig):
    """A LiDAR or a depth camera. Bare text is short for `{topic: ...}`."""

    type: Annotated[str, type_among(SCAN, CLOUD, IMAGE)] = Field(
        default=SCAN,
        description="The message type: `LaserScan`, `PointCloud2`, or `Image` for depth.",
    )
    mount: MountConfig | None = Field(
        default=None, description="Its pose on the robot. Default: from static TF."
    )
    info: Topic | None = Field(
        default=None,
        description="The topic with a depth image's `CameraInfo`. Default: `camera_info` beside "
        "the image's topic.",
    )
    fov: Number | None = Field(
        default=None,
        gt=0.05,
        lt=3,
        description="A depth image's horizontal field of view, in rad. It replaces `info`.",
    )
    min_range: Number = Field(
        default=0.0,
        ge=0,
        description="The shortest valid range, in m, if that is more than the message says.",
    )
    max_range: Number | None = Field(
        default=None,
        gt=0,
        description="The longest valid range, in m. Default: what a scan says, 30 for a cloud, "
        "and 6 for a depth image.",
    )
    near: Number = Field(
        default=0.25,
        ge=0,
        description="A distance in m. What suddenly appears closer than this is taken to cover "
        "the sensor.",
    )
    deskew: Flag = Field(
        default=True,
        description="Whether to correct for the robot's motion during a sweep. Set it to false if "
        "the driver already does.",
    )
    ignore: tuple[tuple[Number, Number], ...] = Field(
        default=(),
        description="Sectors to leave out, each from one angle anticlockwise to another, in rad. "
        "`[[2.8, -2.8]]` is a sector at the back.",
    )

    @property
    def info_topic(self) -> str | None:
        """The ``CameraInfo`` topic, if this sensor needs one."""
        if self.type != IMAGE or self.fov:
            return None
        namespace, slash, _ = self.topic.rpartition("/")
        return self.info or f"{namespace}{slash}camera_info"


class CameraConfig(SensorConfig):
    """A colour or grey camera. Bare text is short for `{topic: ...}`."""

    type: Annotated[str, type_among(IMAGE, COMPRESSED)] = Field(
        default=IMAGE, description="The message type: `Image` or `CompressedImage`."
    )
    training: Folder | None = Field(
        default=None, description="A folder of the pictures that the policy was trained on."
    )
    model_camera: str | None = Field(
        default=None,
        description="The model's camera that stands for it. Its pictures are then [compared with "
        "the twin's renders](sight.md).",
    )


class PerceptionConfig(ConfigSection):
    """Range sensors and cameras to watch. [Perception](perception.md) has examples."""

    range: Annotated[tuple[RangeSensorConfig, ...], BeforeValidator(as_list)] = Field(
        default=(), description="One range sensor, or a list."
    )
    camera: Annotated[tuple[CameraConfig, ...], BeforeValidator(as_list)] = Field(
        default=(), description="One camera, or a list."
    )
    scene: File | None = Field(
        default=None,
        description="The surroundings that ranges are compared with: an MJCF file, or a Nav2 "
        "map's YAML file.",
    )
    scene_frame: str = Field(
        default="map",
        description="The scene's TF frame. If no transform leads from it to the top-level `frame`, "
        "the two are taken to be the same.",
    )
    pose_tolerance: tuple[Number, Number] = Field(
        default=(0.2, 0.06),
        description="How far localization may normally be off, in m and in rad. "
        "Default: 0.2, 0.06.",
    )
    mask: Annotated[tuple[MaskConfig, ...], BeforeValidator(as_list)] = Field(
        default=(), description="Boxes to leave out, in addition to the model's moving parts."
    )
    objects: Annotated[str, choice("level", ("warn", "info"))] = Field(
        default="warn",
        description="The level of an alert for an object that the scene lacks: `warn`, or `info` "
        "where such objects are normal.",
    )
    tf: Topic = Field(
        default="/tf",
        description="The TF topic. Mounts are read from the same name with `_static` added.",
    )

    @model_validator(mode="after")
    def _check_consistency(self) -> "PerceptionConfig":
        if len(self.sensors) > MAX_SENSORS:
            raise ValueError(f"there are over the limit of {MAX_SENSORS} sensors")
        topics = [sensor.topic for sensor in self.sensors]
        for topic in topics:
            if topics.count(topic) > 1:
                raise ValueError(f"topic {topic!r} is given twice")
        if min(self.pose_tolerance) <= 0:
            raise ValueError("pose_tolerance must be above zero")
        return self

    @property
    def sensors(self) -> tuple[SensorConfig, ...]:
        return (*self.range, *self.camera)

    @cached_property
    def topics(self) -> dict[str, str]:
        """The message type of each topic that perception reads."""
        types = {sensor.topic: sensor.type for sensor in self.sensors}
        types |= {sensor.info_topic: CAMERA_INFO for sensor in self.range if sensor.info_topic}
        if self.range and (self.scene or not all(sensor.mount for sensor in self.range)):
            types[f"{self.tf}_static"] = TRANSFORMS
        if self.range and self.scene:
            types[self.tf] = TRANSFORMS
        return types
