# TEMPORARY {
from gap_monitor.io.messages.ros1 import ros1_to_cdr as from_ros1  # noqa
# }
