"""The MuJoCo twins: one that predicts a short step ahead, and one that runs the policy itself."""
