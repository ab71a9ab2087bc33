"""Writing test bags in the forms that ROS does."""

from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from gap_monitor.demo import wire
from rigs.leg import JOINTS

STORE = get_typestore(Stores.ROS2_HUMBLE)
EPOCH = 1_700_000_000 * 10**9


def leg_messages(rows, namespace="", stamp=lambda time: time):
    """Topic, type, time and bytes of what the test robot would have published."""
    goal = None
    for i, row in enumerate(rows):
        time = EPOCH + round(row[0] * 1e9)
        state = wire.joint_state(stamp(time), JOINTS, *row[1:7].reshape(3, 2))
        yield f"{namespace}/joint_states", wire.JOINT_STATE, time, state
        if goal != (goal := row[9:].tolist()):
            yield f"{namespace}/goal", wire.JOINT_STATE, time, wire.joint_state(0, JOINTS, goal)
        if i % 2 == 0:
            yield f"{namespace}/commands", wire.FLOAT_ARRAY, time, wire.float_array(row[7:9])


def write_bag(path, messages, storage="MCAP", compression=None, store=STORE):
    ros1 = path.suffix == ".bag"
    if ros1:
        writer = rosbag1.Writer(path)
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for topic, kind, time, raw in messages:
            if topic not in connections:
                known = get_typestore(Stores.ROS1_NOETIC) if ros1 else store
                connections[topic] = writer.add_connection(topic, kind, typestore=known)
            writer.write(connections[topic], time, store.cdr_to_ros1(raw, kind) if ros1 else raw)
    return path
