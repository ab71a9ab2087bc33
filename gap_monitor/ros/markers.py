"""Publishing a scene as rviz markers, which are built only while someone subscribes."""

from collections import Counter
from collections.abc import Callable

from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point
from rclpy.node import Node
from visualization_msgs.msg import Marker, MarkerArray

from gap_monitor.ros.scene import LINE, POINTS, TEXT, SceneItem
from gap_monitor.twin.shapes import BALL, BOX, CYLINDER

#: Minimum time in s between marker updates. It is just under five of the node's poll periods, so
#: every fifth poll updates.
PERIOD = 0.19
#: s after which a marker expires, so that a monitor which has died shows nothing.
LIFETIME = 2
_MARKER_TYPES = {
    BOX: Marker.CUBE,
    BALL: Marker.SPHERE,
    CYLINDER: Marker.CYLINDER,
    LINE: Marker.LINE_STRIP,
    POINTS: Marker.POINTS,
    TEXT: Marker.TEXT_VIEW_FACING,
}


class MarkerPublisher:
    """Publishes scene items as rviz markers.

    Markers are in the TF frame ``frame``. They have no stamp, so rviz uses its newest transform.
    """

    def __init__(self, node: Node, frame: str) -> None:
        self._publisher = node.create_publisher(MarkerArray, "gap_monitor/markers", 1)
        self._frame = frame
        #: Markers by namespace and id. They are reused, because constructing a ``Marker`` costs far
        #: more than updating one.
        self._markers: dict[tuple[str, int], Marker] = {}
        self._due = 0.0

    def update(self, now: float, get_items: Callable[[], list[SceneItem]]) -> None:
        """Publish the items from ``get_items``, if an update is due and someone subscribes.

        ``now`` is in s on the steady clock.
        """
        if now < self._due or not self._publisher.get_subscription_count():
            return
        self._due = now + PERIOD
        counts, markers = Counter[str](), []
        for item in get_items():
            markers.append(self._marker(item, counts[item.group]))
            counts[item.group] += 1
        for group, marker_id in list(self._markers):
            if marker_id >= counts[group]:
                markers.append(self._markers.pop((group, marker_id)))
                markers[-1].action = Marker.DELETE
        self._publisher.publish(MarkerArray(markers=markers))

    def _marker(self, item: SceneItem, marker_id: int) -> Marker:
        marker = self._markers.get((item.group, marker_id))
        if marker is None:
            marker = Marker(ns=item.group, id=marker_id, type=_MARKER_TYPES[item.kind])
            marker.header.frame_id, marker.lifetime = self._frame, Duration(sec=LIFETIME)
            self._markers[item.group, marker_id] = marker
        position, rotation = marker.pose.position, marker.pose.orientation
        position.x, position.y, position.z = item.pose.position.tolist()
        rotation.w, rotation.x, rotation.y, rotation.z = item.pose.quaternion.tolist()
        marker.scale.x, marker.scale.y, marker.scale.z = item.size.tolist()
        marker.color.r, marker.color.g, marker.color.b, marker.color.a = item.colour
        marker.text = item.text
        marker.points = [Point(x=x, y=y, z=z) for x, y, z in (p.tolist() for p in item.points)]
        return marker
