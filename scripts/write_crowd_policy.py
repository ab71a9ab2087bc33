"""Write the policy of the demo's forklift among people. It is a rule, and needs no training.

It steers for its goal by pure pursuit, and slows for anyone who is or will soon be in its way.

Usage: python scripts/write_crowd_policy.py
"""

import torch
from torch import Tensor, nn

from gap_monitor.demo.crowd import SEEN
from gap_monitor.demo.plant import config_folder

CRUISE_SPEED = 1.4  # m/s
MAX_CURVATURE = 0.6  # 1/m
#: It stops this many m behind a person, and may go this many m/s faster for each m beyond.
STOP_DISTANCE, SPEED_PER_METRE = 2.0, 0.6
#: m to the side within which a person is wholly in its way, and beyond which not at all.
HALF_LANE, CLEAR_LANE = 0.9, 1.4
#: s ahead at which it looks where people will be.
LOOKS = (0.0, 0.5, 1.0, 1.5)


class Yielding(nn.Module):
    def forward(self, observation: Tensor) -> Tensor:
        goal, people = observation[:, :2], observation[:, 2:].reshape(-1, SEEN, 4)
        places = torch.cat([people[..., :2] + look * people[..., 2:] for look in LOOKS], dim=1)
        ahead, aside = places[..., 0], places[..., 1].abs()
        is_clear = ((aside - HALF_LANE) / (CLEAR_LANE - HALF_LANE)).clamp(0, 1) + (-ahead).clamp(
            0, 1
        )
        allowed = (SPEED_PER_METRE * (ahead - STOP_DISTANCE)).clamp(min=0) + CRUISE_SPEED * is_clear
        distance = goal.norm(dim=1)
        speed = torch.minimum(allowed.amin(dim=1), SPEED_PER_METRE * distance).clamp(
            max=CRUISE_SPEED
        )
        curvature = (2 * goal[:, 1] / distance.clamp(min=1) ** 2).clamp(
            -MAX_CURVATURE, MAX_CURVATURE
        )
        return torch.stack([speed, speed * curvature], dim=1)


if __name__ == "__main__":
    torch.onnx.export(
        Yielding(),
        (torch.ones(1, 2 + 4 * SEEN),),
        config_folder() / "crowd/policy.onnx",
        input_names=["obs"],
        output_names=["actions"],
        dynamo=False,
    )
