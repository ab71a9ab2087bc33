"""Judging LiDARs and depth cameras.

A *sweep* is one scan, cloud or depth image, as ranges in the *cells* of a grid of angles.

1. ``feed`` decodes a message (``sweeps``, ``depth``) and allows for motion (``deskewing``).
2. ``judge`` predicts the sweep from the scene (``scene_predictor``) or else from the last sweeps
   (``local_map_predictor``). The predictors also find a range bias, and with a scene a wrong pose
   and unexpected objects.
3. It then looks for ``occlusion``, ``dropout`` and ``noise``.
"""
