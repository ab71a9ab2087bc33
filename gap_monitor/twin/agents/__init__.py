"""The twin's people and vehicles: following the real ones, and simulating them.

``tracker`` turns sightings into a ``Scene`` about ten times a second. ``model_kernels`` moves
simulated agents. ``forecasts`` and ``crowd`` run that model beside the scenes, the first to predict
positions and the second to compare behaviour. Everything is in the plane, and in SI units.
"""
