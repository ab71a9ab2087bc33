"""The metrics that the monitor scores by itself."""

from typing import NamedTuple


class Metric(NamedTuple):
    """A metric's description. Its fields, in this order, enter the ``metric_hash`` of records."""

    unit: str
    definition: str  # In words; for a user's metric, the hash of its code.
    better: str = "less"  # Or ``more``.


#: The built-in metrics. Editing any entry, even its text, changes the ``metric_hash`` of records.
METRICS = {
    "success": Metric("", "1 if the rule held or the operator said so, else 0", "more"),
    "time_to_complete": Metric("s", "Until the success rule began to hold"),
    "tracking_error": Metric("rad or m", "Rms of joint position minus its goal, or else command"),
    "final_error": Metric("rad or m", "The same, on the last tick"),
    "position_error": Metric("m", "Rms distance of the base from its goal"),
    "velocity_error": Metric("m/s", "Rms of the base's velocity minus its goal, or else command"),
    "turn_error": Metric("rad/s", "The same, for its angular velocity"),
    "energy": Metric("J", "Integral of the sum over joints of abs(effort * velocity)"),
    "peak_effort": Metric("N m or N", "Largest abs(effort) of any joint"),
    "peak_speed": Metric("rad/s or m/s", "Largest abs(velocity) of any joint"),
    "saturation_share": Metric("", "Share of the time with an effort or throttle at 98% or more"),
    "action_jerk": Metric("per s³", "Rms third derivative of the commands, one for each tick"),
    "collisions": Metric("", "Times that the rule came true, or the mode collision began"),
    "falls": Metric("", "Times that the rule came true, or the mode fallen began"),
    "safety_stops": Metric("", "Times that the rule came true, or the mode emergency_stop began"),
    "recovery_time": Metric("s", "Mean time for which one of those rules then stayed true"),
}
#: The further metrics of a robot that has sensors of force or touch.
FORCE_METRICS = {
    "peak_wrist_force": Metric(
        "N", "Largest change of a force-torque sensor's force from its first"
    ),
    "peak_contact_force": Metric("N", "Largest normal force on any pad or foot"),
    "mean_contact_force": Metric("N", "Mean of the sum of those normal forces"),
}
#: Those of a robot among people or vehicles, and of one in a swarm.
CROWD_METRICS = {
    "agent_speed": Metric("m/s", "Mean speed of the people and vehicles that move"),
    "clearance": Metric("m", "Least free space between the robot and any of them", "more"),
    "time_to_collision": Metric("s", "Least, at constant velocities, and 5 at most", "more"),
    "giving_way": Metric(
        "", "Share of the conflicts that their own moves would have settled", "more"
    ),
}
SWARM_METRICS = {
    "spacing": Metric("m", "Least distance between any two units", "more"),
    "formation_error": Metric("m", "Rms distance of the units from their goals, less their mean"),
    "near_misses": Metric("", "Times that two units came within agents.near_miss"),
    "peer_delay": Metric("s", "Mean age of the slowest peer's messages on arrival"),
}
BUILT_IN = METRICS | FORCE_METRICS | CROWD_METRICS | SWARM_METRICS
