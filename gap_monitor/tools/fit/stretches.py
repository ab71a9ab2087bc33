# TEMPORARY {
from gap_monitor.tools.fit.rollouts import is_grounded  # noqa: F401
# }
