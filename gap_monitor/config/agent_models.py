"""The parameters of the twin's people and vehicles. ``fit`` writes them."""

from pydantic import Field

from gap_monitor.config.values import ConfigSection, Number


class PeopleModelConfig(ConfigSection):
    """Social forces. The defaults are those of Helbing and Molnár (Physical Review E 51, 1995)."""

    speed: Number = Field(
        default=1.34, ge=0.1, le=10, description="The median speed that people prefer, in m/s."
    )
    speed_spread: Number = Field(
        default=0.19, ge=0, le=1, description="The standard deviation of that speed's logarithm."
    )
    relaxation_time: Number = Field(
        default=0.5,
        ge=0.15,
        le=10,
        description="The time constant with which they return to their course, in s.",
    )
    repulsion: Number = Field(
        default=7.0, ge=0, le=100, description="How hard people avoid each other, in m/s²."
    )
    repulsion_range: Number = Field(
        default=0.3, ge=0.05, le=1, description="The distance over which that falls by e, in m."
    )
    vehicle_repulsion: Number = Field(
        default=50.0,
        ge=0,
        le=100,
        description="How hard they avoid the robot and vehicles, in m/s². With 0, none gives way.",
    )
    vehicle_range: Number = Field(
        default=0.2, ge=0.05, le=5, description="The distance over which that falls by e, in m."
    )
    look_ahead: Number = Field(
        default=2.0,
        ge=0.1,
        le=10,
        description="How long before the robot or a vehicle reaches them they react, in s.",
    )


class VehicleModelConfig(ConfigSection):
    """The intelligent driver model, with the defaults of Treiber, Hennecke and Helbing (2000)."""

    speed: Number = Field(
        default=33.3, ge=0.1, le=70, description="The median speed that drivers prefer, in m/s."
    )
    speed_spread: Number = Field(
        default=0.1, ge=0, le=1, description="The standard deviation of that speed's logarithm."
    )
    time_gap: Number = Field(
        default=1.6, ge=0.1, le=10, description="The time that they keep to what is ahead, in s."
    )
    min_gap: Number = Field(
        default=2.0, ge=0.1, le=20, description="The distance that they keep at rest, in m."
    )
    acceleration: Number = Field(
        default=0.73, ge=0.05, le=10, description="Their acceleration from rest, in m/s²."
    )
    deceleration: Number = Field(
        default=1.67, ge=0.05, le=10, description="Their comfortable braking, in m/s²."
    )
    length: Number = Field(default=5.0, gt=0, le=30, description="A vehicle's length, in m.")
    width: Number = Field(default=1.8, gt=0, le=10, description="Its width, in m.")
