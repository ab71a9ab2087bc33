"""Running the monitor for what it says of range sensors and cameras."""

from gap_monitor.monitor.builder import build_monitor


def sensor_alerts(setup, frames, topics):
    """The alerts on these topics, each as it was first raised."""
    # With no executor the dynamics are not diagnosed, which would be most of the time.
    monitor = build_monitor(setup, executor=None, sensor_watch=setup.watcher())
    first_by_id = {}
    for frame in frames:
        for alert in monitor.step(frame).alerts:
            first_by_id.setdefault(alert.id, alert)
    return [alert for alert in first_by_id.values() if alert.where in topics]
