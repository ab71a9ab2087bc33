"""What rays should meet: the solids of an MJCF file, or the walls of a Nav2 map."""

# TEMPORARY {
from gap_monitor.checks.perception.scenes.occupancy_map import OccupancyMap  # noqa: F401
# }
