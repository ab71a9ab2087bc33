"""``check``, the *preflight*: whether a config fits the robot, its logs and its policy."""
