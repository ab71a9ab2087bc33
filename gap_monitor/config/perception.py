"""Config sections for range sensors and cameras."""

from functools import cached_property
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, model_validator

from gap_monitor.config.values import (
    File,
    Flag,
    Folder,
    Number,
    Section,
    Topic,
    choice,
    listed,
    one_of,
)

SCAN, CLOUD, IMAGE, COMPRESSED, CAMERA_INFO = (
    f"sensor_msgs/msg/{name}"
    for name in ("LaserScan", "PointCloud2", "Image", "CompressedImage", "CameraInfo")
)
TRANSFORMS = "tf2_msgs/msg/TFMessage"
MAX_SENSORS = 16
Vector = tuple[Number, Number, Number]


def _type_among(*types: str) -> BeforeValidator:
    choose = one_of("type", [own.rpartition("/")[2] for own in types])
    return BeforeValidator(lambda given: f"sensor_msgs/msg/{choose(str(given).split('/')[-1])}")


class Mount(Section):
    """Where a sensor sits, with x forward and z up even if its data has optical axes."""

    body: str = Field(
        default="base", description="Of the model; `base` is the world if it is fixed."
    )
    position: Vector = Field(default=(0, 0, 0), description="m.")
    rpy: Vector = Field(default=(0, 0, 0), description="rad. Roll, pitch and yaw.")


class Mask(Section):
    """A box in which returns are the robot's own, such as its load."""

    body: str = Field(default="base", description="Of the model. The box moves with it.")
    low: Vector = Field(description="m. One corner.")
    high: Vector = Field(description="m. The opposite corner.")


class Sensor(Section):
    """What range sensors and cameras have in common."""

    GROUP: ClassVar[str] = "perception"

    topic: Topic = Field(description="Without a leading `/`, it lies in the node's namespace.")
    type: str
    looks: Number = Field(
        default=8.0, ge=1, le=30, description="Messages a second that are judged, at most."
    )
    timeout: Number = Field(
        default=1.5, ge=0.2, le=3600, description="s. Silence that counts as stale."
    )

    @classmethod
    def _expand(cls, given: Any) -> Any:
        return {"topic": given} if isinstance(given, str) else given


class RangeSensor(Sensor):
    """A LiDAR or a depth camera."""

    type: Annotated[str, _type_among(SCAN, CLOUD, IMAGE)] = Field(
        default=SCAN, description="`LaserScan`, `PointCloud2`, or `Image` for depth."
    )
    mount: Mount | None = Field(default=None, description="Default: from static TF.")
    info: Topic | None = Field(
        default=None, description="A depth image's `CameraInfo`. Default: `camera_info` beside it."
    )
    fov: Number | None = Field(
        default=None, gt=0.05, lt=3, description="rad. A depth image's width, in place of `info`."
    )
    min_range: Number = Field(default=0.0, ge=0, description="m, if the message says less.")
    max_range: Number | None = Field(
        default=None, gt=0, description="m. Default: the scan's; 30 for a cloud, 6 for depth."
    )
    near: Number = Field(
        default=0.25, ge=0, description="m. What suddenly appears within this covers the sensor."
    )
    deskew: Flag = Field(
        default=True, description="False if the driver already allows for motion during a sweep."
    )
    ignore: tuple[tuple[Number, Number], ...] = Field(
        default=(), description="rad. Sectors, anticlockwise from and to, such as `[[2.8, -2.8]]`."
    )

    @property
    def info_topic(self) -> str | None:
        if self.type != IMAGE or self.fov:
            return None
        return self.info or "".join(self.topic.rpartition("/")[:2]) + "camera_info"


class Camera(Sensor):
    """A colour or grey camera."""

    type: Annotated[str, _type_among(IMAGE, COMPRESSED)] = Field(
        default=IMAGE, description="`Image` or `CompressedImage`."
    )
    training: Folder | None = Field(
        default=None, description="A folder of the pictures that the policy was trained on."
    )


class Perception(Section):
    """Range sensors and cameras. Each key takes one sensor or a list."""

    range: Annotated[tuple[RangeSensor, ...], BeforeValidator(listed)] = ()
    camera: Annotated[tuple[Camera, ...], BeforeValidator(listed)] = ()
    scene: File | None = Field(default=None, description="MJCF, or a Nav2 map's YAML file.")
    scene_frame: str = Field(
        default="map",
        description="Its TF frame. With no transform from it to `frame`, they are taken as one.",
    )
    pose_tolerance: tuple[Number, Number] = Field(
        default=(0.2, 0.06), description="m and rad by which localization may normally be off."
    )
    mask: Annotated[tuple[Mask, ...], BeforeValidator(listed)] = Field(
        default=(), description="Beside the model's own moving parts."
    )
    objects: Annotated[str, choice("level", ("warn", "info"))] = Field(
        default="warn", description="`info` where objects that the scene lacks are normal."
    )
    tf: Topic = Field(default="/tf", description="With `_static` added, that of the mounts.")

    @model_validator(mode="after")
    def _consistent(self) -> "Perception":
        if len(self.sensors) > MAX_SENSORS:
            raise ValueError(f"there are over the limit of {MAX_SENSORS} sensors")
        names = [sensor.topic for sensor in self.sensors]
        for name in (name for name in names if names.count(name) > 1):
            raise ValueError(f"topic {name!r} is given twice")
        if min(self.pose_tolerance) <= 0:
            raise ValueError("pose_tolerance must be above zero")
        return self

    @property
    def sensors(self) -> tuple[Sensor, ...]:
        return (*self.range, *self.camera)

    @cached_property
    def topics(self) -> dict[str, str]:
        """The type of each topic that perception reads."""
        found = {sensor.topic: sensor.type for sensor in self.sensors}
        found |= {own.info_topic: CAMERA_INFO for own in self.range if own.info_topic}
        if self.range and (self.scene or not all(own.mount for own in self.range)):
            found[f"{self.tf}_static"] = TRANSFORMS
        if self.range and self.scene:
            found[self.tf] = TRANSFORMS
        return found
