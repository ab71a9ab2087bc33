"""Writing test bags in the forms that ROS does."""

from typing import NamedTuple

from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from gap_monitor.demo import wire
from rigs.leg import JOINTS

STORE = get_typestore(Stores.ROS2_HUMBLE)
#: The Unix time, in ns, at which a run starts.
EPOCH = 1_700_000_000 * 10**9


class BagMessage(NamedTuple):
    topic: str
    kind: str
    #: When it was received, as Unix time in ns.
    time: int
    #: Its CDR bytes.
    raw: bytes


def leg_messages(rows, namespace="", stamp=lambda time: time, *, efforts=True):
    """What the leg would have published. ``stamp`` turns a state's time in ns into its header's."""
    last_goal = None
    for i, row in enumerate(rows):
        time = EPOCH + round(row[0] * 1e9)
        position, velocity, effort, command, goal = row[1:].reshape(5, 2)
        raw = wire.joint_state(stamp(time), JOINTS, position, velocity, effort if efforts else ())
        yield BagMessage(f"{namespace}/joint_states", wire.JOINT_STATE, time, raw)
        if goal.tolist() != last_goal:
            last_goal = goal.tolist()
            raw = wire.joint_state(0, JOINTS, last_goal)
            yield BagMessage(f"{namespace}/goal", wire.JOINT_STATE, time, raw)
        if i % 2 == 0:
            raw = wire.float_array(command)
            yield BagMessage(f"{namespace}/commands", wire.FLOAT_ARRAY, time, raw)


def write_bag(path, messages, storage="MCAP", compression=None, store=STORE):
    """Writes a ROS 2 bag, or a ROS 1 bag if the path ends in ``.bag``. Returns the path."""
    is_ros1 = path.suffix == ".bag"
    if is_ros1:
        writer = rosbag1.Writer(path)
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for topic, kind, time, raw in messages:
            if topic not in connections:
                typestore = get_typestore(Stores.ROS1_NOETIC) if is_ros1 else store
                connections[topic] = writer.add_connection(topic, kind, typestore=typestore)
            writer.write(connections[topic], time, store.cdr_to_ros1(raw, kind) if is_ros1 else raw)
    return path
