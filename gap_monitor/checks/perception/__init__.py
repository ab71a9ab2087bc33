"""Compares what range sensors and cameras see with what they should see.

The way of one message: ``watcher.SensorWatcher`` hands it to its sensor's *feed*, which decodes it
if a *look* is due. The sensor's *judge* then measures it and compares the measures with the
sensor's healthy baseline. The feed reports the findings to ``check.PerceptionCheck``, which is the
only part that runs on the monitor's tick.

- ``ranging``: LiDARs and depth cameras.
- ``cameras``: colour and grey cameras.
- ``scenes``: maps and models into which rays are cast.
- ``common``: what both kinds of sensor use.
"""
