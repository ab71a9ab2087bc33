"""Train the camera policy of ``test/rigs/bullet/reacher.py`` on MuJoCo's renders alone.

It imitates a teacher that knows where the part is. The network finds keypoints by a spatial
softmax, turns them into a pose of the arm, and gives a chunk of targets on the way to that pose.

Usage: PYTHONPATH=test python scripts/train_reacher.py
"""

import math

import numpy as np
import torch
from torch import nn

from gap_monitor.demo.picking import APPROACH_HEIGHT, HOME, OPEN, inverse_kinematics
from gap_monitor.monitor.setup import Setup
from gap_monitor.twin.rendering import TwinCameras, View
from rigs.bullet.reacher import PART_MIDDLE, PART_SPREAD, POLICY_SIZE, BulletReacher

SAMPLES, STEPS, BATCH = 1500, 2500, 32
KEYPOINTS, CHUNK = 8, 10


class Reacher(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, 12, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Conv2d(12, KEYPOINTS, 3, padding=1),
        )
        across, down = (torch.linspace(-1, 1, side // 2) for side in POLICY_SIZE)
        self.register_buffer("places", torch.cartesian_prod(down, across))
        self.head = nn.Sequential(nn.Linear(2 * KEYPOINTS, 64), nn.Tanh(), nn.Linear(64, 6))
        self.register_buffer("shares", torch.arange(1, CHUNK + 1)[:, None] / CHUNK)

    def pose(self, picture: torch.Tensor) -> torch.Tensor:
        attention = self.features(4 * picture - 2).flatten(2).softmax(dim=2)
        return self.head((attention @ self.places).flatten(1))

    def forward(self, picture: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        return state[:, None] + self.shares * (self.pose(picture) - state)[:, None]


def pose_above(x: float, y: float) -> np.ndarray:
    pose = inverse_kinematics(math.atan2(y, x), math.hypot(x, y), APPROACH_HEIGHT, OPEN)
    return np.append(pose, OPEN)


def demonstrations(rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    """Pictures, lit from any side, of the arm anywhere on its way, and the teacher's poses."""
    setup = Setup.load(BulletReacher.CONFIG, ["policy=null"])
    cameras = TwinCameras(setup.perception.visual_model)
    pictures, poses = [], []
    for _ in range(SAMPLES):
        part, other = PART_MIDDLE + 1.2 * PART_SPREAD * rng.uniform(-1, 1, (2, 2))
        ends = [np.append(HOME, OPEN), pose_above(*other), pose_above(*part)]
        state = np.array([0, *rng.dirichlet([0.4] * 3) @ ends, *part, 0.025, 1, 0, 0, 0])
        cameras.model.light_dir[0] = [*rng.uniform(-1, 1, 2), -1]
        cameras.model.vis.headlight.ambient[:] = rng.uniform(0, 0.5)
        pictures.append(cameras.picture(state, View("front", *POLICY_SIZE)))
        poses.append(ends[-1])
    cameras.close()
    return torch.tensor(np.float32(pictures)).permute(0, 3, 1, 2) / 255, torch.tensor(
        np.float32(poses)
    )


def varied(pictures: torch.Tensor) -> torch.Tensor:
    """With a little more or less light, a slight tint, and noise."""
    light = 0.7 + 0.7 * torch.rand(len(pictures), 1, 1, 1)
    tint = 1 + 0.05 * torch.randn(len(pictures), 3, 1, 1)
    return (light * tint * pictures + 0.01 * torch.randn_like(pictures)).clamp(0, 1)


def main() -> None:
    torch.manual_seed(0)
    policy = Reacher()
    # An optimizer imports Triton, which crashes if Mesa's LLVM has been loaded before its own.
    optimizer = torch.optim.Adam(policy.parameters())
    pictures, poses = demonstrations(np.random.default_rng(0))
    policy.head[-1].bias.data = poses.mean(dim=0)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=STEPS)
    for _ in range(STEPS):
        batch = torch.randint(SAMPLES, [BATCH])
        loss = (policy.pose(varied(pictures[batch])) - poses[batch]).abs().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    print(f"The mean error of a joint is {loss.item():.4f} rad.")
    torch.onnx.export(
        policy,
        (pictures[:1], poses[:1]),
        BulletReacher.CONFIG.with_suffix(".onnx"),
        input_names=["observation.images.front", "observation.state"],
        output_names=["action"],
        dynamo=False,
    )


if __name__ == "__main__":
    main()
