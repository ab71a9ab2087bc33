# TEMPORARY {
from gap_monitor.cli.parallel_jobs import open_jobs

jobs_of = open_jobs
# }
