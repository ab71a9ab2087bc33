"""The scene as rviz markers, built only while someone looks."""

from collections import Counter
from collections.abc import Callable

from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point
from rclpy.node import Node
from visualization_msgs.msg import Marker, MarkerArray

from gap_monitor.ros.scene import LINE, POINTS, TEXT, Item
from gap_monitor.twin.shapes import BALL, BOX, CYLINDER

PERIOD = 0.19  # s
_TYPES = {
    BOX: Marker.CUBE,
    BALL: Marker.SPHERE,
    CYLINDER: Marker.CYLINDER,
    LINE: Marker.LINE_STRIP,
    POINTS: Marker.POINTS,
    TEXT: Marker.TEXT_VIEW_FACING,
}


class Markers:
    """They have no stamp, so rviz places them by the newest transform, and they expire, so that
    a monitor which has died shows nothing.
    """

    def __init__(self, node: Node, frame: str) -> None:
        self._publisher = node.create_publisher(MarkerArray, "gap_monitor/markers", 1)
        self._frame = frame
        self._made: dict[tuple[str, int], Marker] = {}
        self._due = 0.0

    def update(self, now: float, items: Callable[[], list[Item]]) -> None:
        if now < self._due or not self._publisher.get_subscription_count():
            return
        self._due, counts, markers = now + PERIOD, Counter[str](), []
        for item in items():
            markers.append(self._marker(item, counts[item.group]))
            counts[item.group] += 1
        for key in [key for key in self._made if key[1] >= counts[key[0]]]:
            markers.append(self._made.pop(key))
            markers[-1].action = Marker.DELETE
        self._publisher.publish(MarkerArray(markers=markers))

    def _marker(self, item: Item, number: int) -> Marker:
        """Markers are reused, as making one costs far more than moving it."""
        if (item.group, number) not in self._made:
            made = self._made[item.group, number] = Marker(ns=item.group, id=number)
            made.header.frame_id, made.type = self._frame, _TYPES[item.kind]
            made.lifetime = Duration(sec=2)
        marker = self._made[item.group, number]
        place, turn = marker.pose.position, marker.pose.orientation
        place.x, place.y, place.z = item.pose.position.tolist()
        turn.w, turn.x, turn.y, turn.z = item.pose.quaternion.tolist()
        marker.scale.x, marker.scale.y, marker.scale.z = item.size.tolist()
        marker.color.r, marker.color.g, marker.color.b, marker.color.a = item.colour
        marker.text = item.text
        marker.points = [Point(x=x, y=y, z=z) for x, y, z in (p.tolist() for p in item.points)]
        return marker
