"""The MuJoCo twins: one that predicts a short step ahead, and one that runs the policy itself.

Start with ``robot.Robot``, which binds the user's model to the config and defines the state vector.
``physics.Physics`` steps that state. ``predictor.StepTwin`` and ``shadow.ShadowTwin`` are built on
the two.
"""
