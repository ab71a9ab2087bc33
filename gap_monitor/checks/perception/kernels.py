# TEMPORARY {
import gap_monitor.checks.perception.watcher  # noqa: F401
# }
