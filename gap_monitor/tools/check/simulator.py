"""The sim-to-sim gap: the twin against a rollout from the simulator that the policy trained in."""

from typing import Any

from gap_monitor.tools.check.items import OK, PROBLEM, WARNING, Item
from gap_monitor.tools.check.observed import Observed

#: The twin's error on the rollout matters from this share of its error on the robot, or else of
#: that of "nothing changes".
OF_ROBOT, OF_HOLD = 0.5, 0.1


def sim_to_sim(
    rollout: Observed, robot: dict[str, dict[str, Any]]
) -> tuple[list[Item], dict[str, Any]]:
    """``robot`` has the channels of the robot's own data, if there was any."""
    channels, large = rollout.channels(), {}
    for name, channel in channels.items():
        own = robot[name]["rms"] if name in robot else None
        channel["share_of_robot_gap"] = channel["rms"] / own if own else None
        share = channel["rms"] / max(own or channel["hold_rms"], 1e-9)
        if share > (OF_ROBOT if own else OF_HOLD):
            large[name] = share
    items = [
        Item("sim_to_sim", PROBLEM, f"In the rollout too: {item.message}", "Correct the config.")
        for item in rollout.alerts()
        if item.level == PROBLEM
    ]
    if not channels:
        text, remedy = "Nothing in the rollout was compared", "It needs state and commands."
        return [*items, Item("sim_to_sim", PROBLEM, text, remedy)], channels
    against = "its error on the robot" if robot else 'that of "nothing changes"'
    if not large:
        text = f"The twin's error on the training simulator is small beside {against}"
        return [*items, Item("sim_to_sim", OK, text)], channels
    worst = ", ".join(f"{n} {large[n]:.0%}" for n in sorted(large, key=large.__getitem__)[::-1][:6])
    text = f"The twin differs from the training simulator. Its error there, of {against}: {worst}"
    remedy = "That much is not the robot's. Match the model's actuators, armature and friction."
    return [*items, Item("sim_to_sim", WARNING, text, remedy)], channels
