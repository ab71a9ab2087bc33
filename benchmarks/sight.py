"""Whether the gap in a camera policy's commands ranks visual changes by what they cost.

The plant is drawn by PyBullet, and the twin by MuJoCo. The gap is the monitor's own figure, from a
run that has the change throughout. Success comes from other runs, in which the part lies still.

Usage: PYTHONPATH=test python -m benchmarks.sight [--trials N] [--seed N]
"""

import argparse
from collections import deque

import numpy as np
from scipy.stats import spearmanr

from benchmarks.common import limit_blas_to_one_thread, markdown_table
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.images.pixel_metrics import ssim
from gap_monitor.tools.parallel import available_cores, parallel_imap
from gap_monitor.twin.rendering import TwinCameras, View
from rigs.bullet.reacher import CAMERA_SIZE, BulletReacher, Looks, watch

WATCHED_SECONDS, TRIAL_SECONDS = 8.0, 1.0
CHANGES = {
    "none": Looks(),
    "camera turned by 1°": Looks(yaw=0.017),
    "camera turned by 3°": Looks(yaw=0.052),
    "camera tilted by 1.5°": Looks(pitch=0.026),
    "light at 70%": Looks(light=0.7),
    "light at 30%": Looks(light=0.3),
    "blur of 1.5 pixels": Looks(blur=1.5),
    "blur of 4 pixels": Looks(blur=4),
    "noise of 12 grey levels": Looks(noise=12),
    "orange part": Looks(part=(0.85, 0.4, 0.1)),
    "green part": Looks(part=(0.15, 0.7, 0.1)),
    "blue table": Looks(table=(0.4, 0.5, 0.8)),
    "red box beside it": Looks(clutter=(0.8, 0.15, 0.1)),
    "blue box beside it": Looks(clutter=(0.1, 0.15, 0.8)),
}


def measure(looks, options):
    """The share of trials that succeed, the gap in action, and the mean SSIM to the render."""
    setup = Setup.load(BulletReacher.CONFIG)
    cameras = TwinCameras(setup.perception.visual_model)
    successes, likenesses = [], []
    for run in range(options.trials):
        plant = BulletReacher(looks, seed=options.seed, run=run, is_still=True)
        deque(plant.messages(TRIAL_SECONDS), maxlen=0)
        successes.append(plant.is_in_place)
        render = cameras.picture(plant.twin_state, View("front", *CAMERA_SIZE))
        likenesses.append(ssim(plant.picture, render))
    cameras.close()
    plant = BulletReacher(looks, seed=options.seed, run=options.trials)
    levels = watch(setup, plant, WATCHED_SECONDS).summary
    return np.mean(successes), levels["action_gap"]["mean"], np.mean(likenesses)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=12, help="for each change's success rate")
    parser.add_argument("--seed", type=int, default=101)
    options = parser.parse_args()
    limit_blas_to_one_thread()
    rows = list(
        parallel_imap(lambda looks: measure(looks, options), [*CHANGES.values()], available_cores())
    )
    table = [[name, *(f"{x:.2f}" for x in row)] for name, row in zip(CHANGES, rows, strict=True)]
    print(markdown_table(["Change", "Success", "Gap in action", "SSIM"], table))
    success, gap, likeness = np.transpose(rows)
    for name, measure_of_gap in ("the gap in action", gap), ("1 - SSIM", 1 - likeness):
        rho = spearmanr(-success, measure_of_gap)[0]
        print(f"Spearman's rho of lost success and {name}: {rho:.2f}")


if __name__ == "__main__":
    main()
