# TEMPORARY {
from gap_monitor.config import detection as _detection

Accepted = _detection.AcceptedGapConfig
# }
