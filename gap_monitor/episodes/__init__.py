"""Paired episodes: the same metrics on the robot and in the shadow twin, and their records.

``task`` says what is scored. ``tracker`` cuts a run into episodes, ``pairing`` runs each on both
*sides*, the robot and the twin, and each side has an ``evaluator``.
"""
