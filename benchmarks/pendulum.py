"""Detection on real hardware: each choice of two clean pendulum runs as the baseline.

Usage: python benchmarks/pendulum.py [KEY=VALUE ...]
"""

import os
import sys
from pathlib import Path

from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_logs
from gap_monitor.tools.replay.baseline import learn_baseline
from gap_monitor.tools.replay.run import replay_log

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("GAP_MONITOR_DATA", ROOT / "../shared/data")) / "double_pendulum"
CLEAN = [DATA / f"swingup/experiment0{n}.csv" for n in (1, 2, 3)]
#: Start and end of each push in s, by run.
PUSHES = {
    "05": [(1.18, 1.37), (2.67, 2.91), (4.57, 4.78), (5.91, 6.15)],
    "08": [(1.23, 1.57), (3.60, 3.88), (5.25, 5.54), (6.86, 7.02)],
    "09": [(1.85, 2.07), (3.01, 3.25), (4.14, 4.46), (5.49, 5.77)],
}
GRACE = 0.3


def evaluate(left_out: Path, overrides: tuple[str, ...] = ()) -> dict:
    setup = Setup.load(ROOT / "test/field/double_pendulum.yaml", overrides)

    def opened(*paths: Path) -> list:
        return open_logs(paths, setup.config, setup.robot.layout)

    learned_from = opened(*(path for path in CLEAN if path != left_out))
    setup = learn_baseline(setup, [log.frames() for log in learned_from])[0]
    clean = replay_log(setup, opened(left_out)[0]).to_json()
    caught, elsewhere = 0, 0
    for run, pushes in PUSHES.items():
        result = replay_log(
            setup, opened(DATA / f"swingup_perturbed/experiment{run}.csv")[0]
        ).to_json()
        alerts = [alert for alert in result["alerts"] if alert["kind"] != "standing"]
        hits = [[a <= alert["start"] <= b + GRACE for a, b in pushes] for alert in alerts]
        caught += sum(map(any, zip(*hits, strict=True)))
        elsewhere += sum(not any(row) for row in hits)
    return {
        "threshold": setup.baseline.thresholds(setup.config.detector.false_alerts_per_hour)[0],
        "error_ratios": {
            name: channel["rms"] / channel["hold_rms"]
            for name, channel in clean["channels"].items()
            if name.endswith("velocity")
        },
        "clean_alerts": len(clean["alerts"]),
        "caught": caught,
        "elsewhere": elsewhere,
    }


if __name__ == "__main__":
    for path in CLEAN:
        found = evaluate(path, tuple(sys.argv[1:]))
        ratios = ", ".join(f"{name} {ratio:.2f}" for name, ratio in found["error_ratios"].items())
        print(
            f"{path.stem} left out: threshold {found['threshold']:.1f}; error / hold: {ratios}; "
            f"{found['clean_alerts']} alerts on it; {found['caught']} of 12 pushes; "
            f"{found['elsewhere']} other alerts in pushed runs"
        )
