# TEMPORARY {
from gap_monitor.tools.check.inspection import DataInspection

Observed = DataInspection
# }
