"""Train the camera policies of the demo's picker and of the tests' reacher, on MuJoCo's renders.

Each imitates a teacher that knows where the part is. Its network finds keypoints by a spatial
softmax, and gives a chunk of targets on the way to a pose of the arm.

Usage: PYTHONPATH=test python scripts/train_camera_policies.py picker|reacher
"""

import argparse
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gap_monitor.demo import picking
from gap_monitor.demo.picker import BEARINGS, POLICY_SIZE, RADII, both_fingers
from gap_monitor.demo.picking import APPROACH_HEIGHT, CLOSED, GRASP_HEIGHT, HOME, OPEN
from gap_monitor.demo.plant import config_folder
from gap_monitor.monitor.setup import Setup
from gap_monitor.twin.rendering import TwinCameras, View
from rigs.bullet.reacher import PART_MIDDLE, PART_SPREAD, BulletReacher

SAMPLES, STEPS, BATCH = 1500, 2500, 32
KEYPOINTS, CHUNK = 8, 10
#: rad by which the picker's first target may lead a joint, and by which each next one may gain.
FIRST_LEAD, LEAD_PER_STEP = 0.12, 0.02
#: The picker lifts the part to this height, at this distance from its waist, in m.
LIFT_HEIGHT, LIFT_RADIUS = 0.17, 0.37


class Example(NamedTuple):
    qpos: list[float]  # Of the arm and the part.
    answer: np.ndarray  # What the network should read from the picture.


class Eye(nn.Module):
    """From pictures of shape (n, 3, height, width) to ``outputs`` numbers for each."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, 12, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Conv2d(12, KEYPOINTS, 3, padding=1),
        )
        across, down = (torch.linspace(-1, 1, side // 2) for side in POLICY_SIZE)
        self.register_buffer("places", torch.cartesian_prod(down, across))
        self.head = nn.Sequential(nn.Linear(2 * KEYPOINTS, 64), nn.Tanh(), nn.Linear(64, outputs))

    def forward(self, picture: Tensor) -> Tensor:
        attention = self.features(4 * picture - 2).flatten(2).softmax(dim=2)
        return self.head((attention @ self.places).flatten(1))


class Reacher(nn.Module):
    """Holds the hand above the part. Its eye gives that pose."""

    PATH = BulletReacher.CONFIG.with_suffix(".onnx")

    def __init__(self) -> None:
        super().__init__()
        self.eye = Eye(6)
        self.register_buffer("shares", torch.arange(1, CHUNK + 1)[:, None] / CHUNK)

    def forward(self, picture: Tensor, state: Tensor) -> Tensor:
        return state[:, None] + self.shares * (self.eye(picture) - state)[:, None]

    @staticmethod
    def example(rng: np.random.Generator) -> Example:
        part, other = PART_MIDDLE + 1.2 * PART_SPREAD * rng.uniform(-1, 1, (2, 2))
        above = [
            pose(math.atan2(y, x), math.hypot(x, y), APPROACH_HEIGHT) for x, y in (other, part)
        ]
        arm = rng.dirichlet([0.4] * 3) @ [both_fingers(HOME), *above]
        return Example([*arm, *part, 0.025, 1, 0, 0, 0], above[-1])


class Picker(nn.Module):
    """Picks the part up. Its eye gives the poses above it and at it.

    The hand descends as it comes over the part, closes once it is down, and rises once closed.
    """

    PATH = config_folder() / "picker/policy.onnx"

    def __init__(self) -> None:
        super().__init__()
        self.eye = Eye(8)
        self.register_buffer("leads", FIRST_LEAD + LEAD_PER_STEP * torch.arange(CHUNK)[:, None])
        self.register_buffer("lifted", torch.tensor(np.float32(pose(0, LIFT_RADIUS, LIFT_HEIGHT))))

    def forward(self, picture: Tensor, state: Tensor) -> Tensor:
        arm, fingers = state[:, :4], state[:, 4:].mean(dim=1, keepdim=True)
        above, at = self.eye(picture).split(4, dim=1)
        (radius, height), (goal_radius, _) = fingertips(arm), fingertips(at)
        miss = (radius - goal_radius).abs() + radius * (arm - at)[:, :1].abs()
        target = at + ((miss - 0.015) / 0.03).clamp(0, 1) * (above - at)
        is_down, has_closed = height < GRASP_HEIGHT + 0.008, fingers < 0.025
        target = torch.where(has_closed, torch.cat([arm[:, :1], self.lifted[None, 1:4]], 1), target)
        grip = torch.where(is_down | has_closed, CLOSED, OPEN)[:, None].expand(-1, CHUNK, 2)
        steps = torch.minimum(torch.maximum((target - arm)[:, None], -self.leads), self.leads)
        return torch.cat([arm[:, None] + steps, grip], dim=2)

    @staticmethod
    def example(rng: np.random.Generator) -> Example:
        bearing, radius = rng.uniform(*1.2 * np.array(BEARINGS)), rng.uniform(*RADII)
        radius += rng.uniform(-0.015, 0.015)
        above, at = (pose(bearing, radius, height) for height in (APPROACH_HEIGHT, GRASP_HEIGHT))
        arm = rng.dirichlet([0.4] * 3) @ [both_fingers(HOME), above, at]
        arm[:4] += rng.normal(0, 0.025, 4)
        arm[4:] = min(OPEN, rng.uniform(0.02, 0.08))
        place = radius * math.cos(bearing), radius * math.sin(bearing), 0.025
        facing = math.cos(bearing / 2), 0, 0, math.sin(bearing / 2)
        return Example([*arm, *place, *facing], np.append(above[:4], at[:4]))


def pose(bearing: float, radius: float, height: float) -> np.ndarray:
    return both_fingers(picking.inverse_kinematics(bearing, radius, height, OPEN))


def fingertips(arm: Tensor) -> tuple[Tensor, Tensor]:
    """Their distance from the waist's axis and their height, each (n, 1) m."""
    pitches = arm[:, 1:].cumsum(dim=1)
    lengths = torch.tensor([[picking.UPPER_ARM], [picking.FOREARM], [picking.HAND]])
    return pitches.cos() @ lengths, picking.SHOULDER_HEIGHT - pitches.sin() @ lengths


def demonstrations(example: Callable[[np.random.Generator], Example]) -> tuple[Tensor, Tensor]:
    """Pictures that are lit from any side, and the teacher's answers."""
    rng = np.random.default_rng(0)
    setup = Setup.load(config_folder() / "picker.yaml", ["policy=null"])
    cameras = TwinCameras(setup.perception.visual_model)
    pictures, answers = [], []
    for _ in range(SAMPLES):
        qpos, answer = example(rng)
        cameras.model.light_dir[0] = [*rng.uniform(-1, 1, 2), -1]
        cameras.model.vis.headlight.ambient[:] = rng.uniform(0, 0.5)
        pictures.append(cameras.picture(np.array([0, *qpos]), View("front", *POLICY_SIZE)))
        answers.append(answer)
    cameras.close()
    channels_first = torch.tensor(np.float32(pictures)).permute(0, 3, 1, 2)
    return channels_first / 255, torch.tensor(np.float32(answers))


def varied(pictures: Tensor) -> Tensor:
    """With a little more or less light, a slight tint, and noise."""
    light = 0.7 + 0.7 * torch.rand(len(pictures), 1, 1, 1)
    tint = 1 + 0.05 * torch.randn(len(pictures), 3, 1, 1)
    return (light * tint * pictures + 0.01 * torch.randn_like(pictures)).clamp(0, 1)


def main() -> None:
    policies = {"picker": Picker, "reacher": Reacher}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy", choices=policies)
    torch.manual_seed(0)
    policy = policies[parser.parse_args().policy]()
    # An optimizer imports Triton, which crashes if Mesa's LLVM has been loaded before its own.
    optimizer = torch.optim.Adam(policy.parameters())
    pictures, answers = demonstrations(policy.example)
    policy.eye.head[-1].bias.data = answers.mean(dim=0)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=STEPS)
    for _ in range(STEPS):
        batch = torch.randint(SAMPLES, [BATCH])
        loss = (policy.eye(varied(pictures[batch])) - answers[batch]).abs().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    print(f"The mean error of a joint is {loss.item():.4f} rad.")
    torch.onnx.export(
        policy,
        (pictures[:1], torch.zeros(1, 6)),
        policy.PATH,
        input_names=["observation.images.front", "observation.state"],
        output_names=["action"],
        dynamo=False,
    )


if __name__ == "__main__":
    main()
