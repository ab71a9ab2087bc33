"""System identification: the most probable values of a robot's parameters, given its logs.

The monitor calibrates its twin with this estimator, and ``fit`` uses it too. The parameters and
their physical priors are declared in ``twin.parameters``.
"""
