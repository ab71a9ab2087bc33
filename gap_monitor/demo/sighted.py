# TEMPORARY {
from gap_monitor.demo import sighted_forklift as _sighted_forklift

SightedForklift = _sighted_forklift.SightedForklift
# }
