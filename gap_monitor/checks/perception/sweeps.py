# TEMPORARY {
from gap_monitor.checks.perception.ranging.depth import sweep_from_depth
from gap_monitor.checks.perception.ranging.sweeps import sweep_from_cloud, sweep_from_scan

of_cloud = sweep_from_cloud
of_depth = sweep_from_depth
of_scan = sweep_from_scan
# }
