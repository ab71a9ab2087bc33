# TEMPORARY {
from gap_monitor.tools.report.evidence import read_evidence

gather = read_evidence
# }
