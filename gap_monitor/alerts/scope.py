"""Scopes: what a check's coverage is made of, and what each rule belongs to."""

from gap_monitor.utils.enums import StrEnum


class Scope(StrEnum):
    """A subject that a check either judges on a tick or does not: the unit of coverage.

    An open alert can clear only on ticks on which its rule's scope was judged, by any check. So
    checks may share a scope only if they can judge it on the same ticks.
    """

    INPUT = "input"  # Whether messages are valid, and the monitor keeps up and records.
    SILENCE = "silence"  # Whether topics arrive at all.
    STAMPS = "stamps"  # Whether the topics' stamps advance.
    STREAM = "stream"  # Topic rates, and whether signals agree with each other.
    CONTROL_RATE = "control_rate"  # How often commands are sent, and how often they change.
    GYRO = "gyro"  # The gyro against the orientation.
    FALL = "fall"  # Whether the robot is upright.
    READINGS = "readings"  # Whether the readings are alive, and possible.
    RESPONSE = "response"  # Whether the robot answers its commands.
    GRIPPERS = "grippers"  # Whether their servos work.
    TWIN = "twin"  # Whether the twins run.
    CHANGE = "change"  # The step twin's residuals against the baseline.
    GROUND = "ground"  # Whether the ground under the robot is level.
    ACCELEROMETER = "accelerometer"  # Against the base's motion.
    WRENCH = "wrench"  # Force-torque sensors.
    CONTACTS = "contacts"  # Tactile pads, and the sensors of feet.
    GRASP = "grasp"  # Whether an object stays in the hand.
    BASELINE = "baseline"  # Whether the baseline is this unit's.
    POLICY = "policy"  # The commands against the policy's.
    POLICY_RUNS = "policy_runs"  # Whether the monitor's copy of the policy gives actions.
    GAINS = "gains"  # The servo gains that are sent against those of training.
    JUMPS = "jumps"  # Whether an external policy's commands are smooth.
    STALLS = "stalls"  # Whether they keep coming in mid-motion.
    PERCEPTION = "perception"  # Range sensors and cameras.
    BEHAVIOR = "behavior"  # People and vehicles against the baseline.
    AGENT_MODEL = "agent_model"  # The same against the twin's.
    SWARM = "swarm"  # The robot's peers.
    DIAGNOSIS = "diagnosis"  # Causes that background jobs have named.


#: One fault gives one alert. In these scopes, different findings are views of the same fault, so
#: a new one updates the open alert. Elsewhere there is an alert for each rule and place.
SINGLE_ALERT_SCOPES = frozenset(
    {
        Scope.CHANGE,
        Scope.POLICY,
        Scope.SILENCE,
        Scope.JUMPS,
        Scope.GAINS,
        Scope.GYRO,
        Scope.STAMPS,
        Scope.READINGS,
        Scope.RESPONSE,
        Scope.ACCELEROMETER,
        Scope.GRASP,
    }
)

#: The task on ``/diagnostics`` that shows a scope's alerts. The summary task shows all of them.
DIAGNOSTIC_TASKS = {
    Scope.STAMPS: "streams",
    Scope.STREAM: "streams",
    Scope.CONTROL_RATE: "streams",
    Scope.GYRO: "streams",
    Scope.READINGS: "streams",
    Scope.FALL: "twin",
    Scope.RESPONSE: "twin",
    Scope.GRIPPERS: "twin",
    Scope.CHANGE: "twin",
    Scope.GROUND: "twin",
    Scope.ACCELEROMETER: "twin",
    Scope.WRENCH: "twin",
    Scope.CONTACTS: "twin",
    Scope.GRASP: "twin",
    Scope.BASELINE: "twin",
    Scope.DIAGNOSIS: "twin",
    Scope.POLICY: "policy",
    Scope.POLICY_RUNS: "policy",
    Scope.STALLS: "policy",
    Scope.GAINS: "policy",
    Scope.JUMPS: "policy",
    Scope.PERCEPTION: "perception",
    Scope.BEHAVIOR: "agents",
    Scope.AGENT_MODEL: "agents",
    Scope.SWARM: "agents",
}
