"""``retrain``: adapting the config's policy to a fitted unit.

``run`` has the steps in order:

- ``twins`` draws twins from the fit's ranges, and ``cases`` draws goals from its logs.
- ``episode`` runs a policy on a case, and ``reward`` compares that with what the old policy did on
  the model as trained.
- ``trim`` finds an offset and a gain for each action.
- ``methods`` turns the trimmed network into a ``Candidate`` with trainable weights.
- ``training`` improves those weights, with ``ppo`` and ``distillation``. It needs PyTorch.
- ``gate`` compares the old policy with the new file, and ``folder`` writes the result.
"""
