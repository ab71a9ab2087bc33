"""How far a motor that loses 30% in 20 minutes has worn when it is named, on the test robot.

Usage: python -m benchmarks.wear
"""

import tempfile
from pathlib import Path

from rigs.leg import Rig, record, with_knee_strength

LOSS, SECONDS = 0.3, 1200


def wear(model, data, time):
    with_knee_strength(model, 1 - LOSS * time / SECONDS)


def main():
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder))
        result = rig.replay(record(SECONDS / 2, alter=wear), baseline=rig.baseline())
    for alert in result["alerts"]:
        lost = LOSS * alert["start"] / SECONDS
        print(f"{alert['cause']} at {alert['where']}: raised at a loss of {lost:.1%}")


if __name__ == "__main__":
    main()
