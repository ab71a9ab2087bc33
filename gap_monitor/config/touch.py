"""The signals of sensors of force and touch, and the layout of a tactile array."""

from pydantic import Field

from gap_monitor.config.values import ConfigSection, Number

#: The unit of each vector of a force-torque sensor.
WRENCH_QUANTITIES = {"force": "N", "torque": "N m"}
#: The unit of each signal of a sensor of contact. A moment is the normal force times the x or the y
#: of its centre of pressure.
CONTACT_QUANTITIES = {"normal_force": "N", "moment_x": "N m", "moment_y": "N m", "contact": ""}
#: In the config, the quantity of a whole tactile array. It gives the force and both moments.
TAXELS = "taxels"
#: The most rows, and the most columns, of a tactile array.
MAX_GRID_SIDE = 64


class TaxelGridConfig(ConfigSection):
    """The cells of a tactile array, which come row by row. The grid is centred on its site.

    Within a row, cells follow the site's x. Rows follow its y, and its z points out of the pad.
    """

    rows: int = Field(ge=1, le=MAX_GRID_SIDE, description="The number of rows.")
    columns: int = Field(ge=1, le=MAX_GRID_SIDE, description="The number of cells in a row.")
    pitch: Number = Field(gt=0, le=1, description="The distance between two cells, in m.")


def is_touch_signal(name: str) -> bool:
    return name.rpartition("/")[2] in (*CONTACT_QUANTITIES, TAXELS)
