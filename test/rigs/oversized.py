"""Inputs beyond each limit, each tried in a process with capped memory and time.

``python test/oversized.py`` prints what each took, as a line of JSON.
"""

import bz2
import json
import os
import resource
import sqlite3
import struct
import tempfile
import zlib
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import lz4.frame
import numpy as np
import onnx
import zstandard
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.writer import MCAP0_MAGIC, Writer
from onnx import TensorProto, helper
from rosbags import rosbag1

from gap_monitor.checks.perception.cameras.decoding import decode_frame
from gap_monitor.config.load import load_config, load_panel
from gap_monitor.config.perception import COMPRESSED
from gap_monitor.demo import wire
from gap_monitor.io.messages.cdr import FieldMap
from gap_monitor.io.messages.cdr_writer import serialize
from gap_monitor.io.messages.definitions import Definitions
from gap_monitor.io.pictures import read_picture
from gap_monitor.io.sync.intake import Intake
from gap_monitor.policy import network
from gap_monitor.recording.accepted import load_accepted
from gap_monitor.recording.opening import open_log, recorded_description
from gap_monitor.recording.replay_file import FORMAT, ReplayWriter, frame_message
from gap_monitor.tools.report.evidence import read_evidence
from rigs.bags import STORE, leg_messages, write_bag
from rigs.leg import COLUMNS, MODEL, Rig, record

#: What a refusal may take, beyond the memory of the loaded program.
MEGABYTES, SECONDS = 700, 15
KIND, MEGABYTE = "acme/msg/Big", bytes(1 << 20)
PACKERS = {"zstd": zstandard.compress, "lz4": lz4.frame.compress, "bz2": bz2.compress}
#: By name, a function of the rig, and what its refusal must say.
CASES = {}


def case(name, answer, function, *arguments):
    CASES[name] = (lambda rig: function(rig, *arguments)), answer


def file_of(rig, name, content):
    """Content is a function, so that only one process holds it, or a size."""
    with (path := rig.folder / name).open("wb") as file:
        if isinstance(content, int):
            file.truncate(content)
        else:
            file.write(made if isinstance(made := content(), bytes) else made.encode())
    return path


def read_log(rig, path):
    setup = rig.setup()
    for _ in open_log(path, setup.config, setup.robot.layout).frames():
        pass


def config(rig, content):
    load_config(file_of(rig, "a.yaml", content))


def laughs(form):
    return "a0: &a0 {a: 1}\n" + "".join(
        f"a{i + 1}: &a{i + 1} {form % (f'*a{i},' * 9)}\n" for i in range(12)
    )


case("config size", "limit of 1 MB", config, 8 << 30)
case("config without end", "limit of 1 MB", lambda _: load_config(Path("/dev/zero")))
case("config values", "50000 values", config, lambda: "[" + "[]," * 300_000 + "]")
case("config nesting", "20 levels", config, lambda: "[" * 500_000)
case("config aliases", "50000 values", config, partial(laughs, "[%s]"))
case("config merges", "50000 values", config, partial(laughs, "{<<: [%s]}"))
case("config text", "characters", config, lambda: f"[&a {'1' * 50_000}, {'*a,' * 1000}]")
case("config number", "limit of 1e+15", lambda rig: rig.setup("actuators.kp=1e300"))
case("config rate", "2000", lambda rig: rig.setup("rate=1e6"))
case("config topic rate", "20000", lambda rig: rig.setup("state.rate=1e6"))
case("override nesting", "20 levels", lambda rig: rig.setup("a." * 50_000 + "a=1"))
case(
    "panel aliases",
    "50000 values",
    lambda rig: load_panel(file_of(rig, "a.yaml", partial(laughs, "[%s]"))),
)


def definition(_, text):
    FieldMap(b"\0\1\0\0" + bytes(1 << 20), KIND, Definitions((), {KIND: text}), ["a"])


def joint_names(rig, names):
    setup = rig.setup()
    Intake(setup.config, setup.robot.layout).codecs[0].decode(wire.joint_state(0, names, []), 0, 0)


_IDL = f"{'=' * 80}\nIDL: {KIND}\n"
case("definition size", "10000 words", definition, "int8 a\n" * 100_000)
case("definition nesting", "5 levels", definition, _IDL + "module a {" * 500)
case("definition values", "parentheses", definition, _IDL + "struct A { int8 a[" + "(" * 40)
case("message fields", "50000 fields", definition, "std_msgs/Bool[999999999999] a")
case("message nesting", "32 levels", definition, "Big a")
case(
    "message to send",
    "50000 fields",
    lambda _: serialize(KIND, Definitions((), {KIND: "int8[9999999999] a"}), {}),
)
case("message names", "limit of 2000", joint_names, ["a"] * 10_000)
case("message name", "200 characters", joint_names, ["a" * 10**6])


def bomb(compression):
    """Unpacks to 4 GB."""
    return PACKERS[compression](MEGABYTE * 4) * 1024


def mcap(rig, compression, content, size, chunks=1, indexed=True):
    out, index = RecordBuilder(), []
    out.write(MCAP0_MAGIC)
    about = [records.Header(profile="ros2", library="")]
    for i, topic in enumerate(
        (("joint_states", wire.JOINT_STATE), ("commands", wire.FLOAT_ARRAY)), 1
    ):
        about.append(records.Schema(id=i, name=topic[1], encoding="ros2msg", data=b""))
        about.append(
            records.Channel(id=i, topic=topic[0], message_encoding="cdr", metadata={}, schema_id=i)
        )
    for entry in about:
        entry.write(out)
    packed = content()
    same = {"compression": compression, "uncompressed_size": size}
    same |= {"message_start_time": 0, "message_end_time": 9}
    for _ in range(chunks):
        start = out.count
        records.Chunk(data=packed, uncompressed_crc=0, **same).write(out)
        place = {"chunk_start_offset": start, "chunk_length": out.count - start}
        place |= {"message_index_offsets": {}, "message_index_length": 0}
        index.append(records.ChunkIndex(compressed_size=len(packed), **place, **same))
    if indexed:
        footer = records.Footer(summary_start=out.count, summary_offset_start=0, summary_crc=0)
        for entry in (*about[1:], *index, footer):
            entry.write(out)
        out.write(MCAP0_MAGIC)
    read_log(rig, file_of(rig, "a.mcap", out.end))


def one_message():
    return zstandard.compress(struct.pack("<BQHIQQ", 5, 22 + (1 << 20), 1, 0, 9, 9) + MEGABYTE)


def packed_message(rig):
    sent = list(leg_messages(record(0.1)))
    read_log(rig, write_bag(rig.folder / "bag", [(*sent[0][:3], bomb("zstd")), *sent]))


def ros1_chunk(rig):
    writer = rosbag1.Writer(rig.folder / "a.bag")
    writer.set_compression(writer.CompressionFormat.BZ2)
    writer.compressor = lambda _: bomb("bz2")
    with writer:
        for topic, kind in (("/joint_states", wire.JOINT_STATE), ("/commands", wire.FLOAT_ARRAY)):
            writer.write(writer.add_connection(topic, kind, typestore=STORE), 1, b"")
    read_log(rig, rig.folder / "a.bag")


def endless_view(rig):
    path = write_bag(rig.folder / "bag", leg_messages(record(0.1)), "SQLITE3")
    with closing(sqlite3.connect(next(path.glob("*.db3")))) as database:
        database.executescript(
            "DROP TABLE message_definitions; CREATE VIEW message_definitions AS WITH RECURSIVE "
            "n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n) "
            "SELECT id, id AS topic_type, id AS encoded_message_definition FROM n"
        )
    read_log(rig, path)


def attachment(rig):
    packer = zlib.compressobj()
    first, rest = (packer.compress(MEGABYTE) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    with (rig.folder / "a.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start()
        writer.add_metadata(FORMAT, {"version": "1"})
        writer.add_attachment(0, 0, "model", "application/zlib", first + rest * 4096)
        writer.finish()
    recorded_description([rig.folder / "a.mcap"], "robot_description")


def leaping_replay(rig):
    setup = rig.setup()
    frames = list(open_log(rig.log(record(0.2)), setup.config, setup.robot.layout).frames())
    frames[5] = replace(frames[5], time=2**62)
    writer = ReplayWriter(rig.folder / "a.mcap", setup.config, setup.robot.layout, {}, {}, 0)
    for frame in frames:
        writer.write(frame_message(frame))
    writer.close()
    rig.replay(rig.folder / "a.mcap")


def log(rig, name, content):
    read_log(rig, file_of(rig, name, content))


case("chunk as stated", "limit of 256 MB", mcap, "zstd", partial(bomb, "zstd"), 4 << 30)
case("chunk of zstd", "limit of 256 MB", mcap, "zstd", partial(bomb, "zstd"), 100)
case("chunk of lz4, no index", "limit of 256 MB", mcap, "lz4", partial(bomb, "lz4"), 100, 1, False)
case("chunk of ROS 1", "limit of 256 MB", ros1_chunk)
case("chunks at once", "limit of 384 MB", mcap, "zstd", one_message, 31 + (1 << 20), 4096)
case("packed message", "limit of 256 MB", packed_message)
case("packed file", "1000 times its size", log, "a.mcap.zstd", partial(bomb, "zstd"))
case("endless view", "has views", endless_view)
case("replay time", "leaps by over a day", leaping_replay)
case("replay attachment", "limit of 64 MB", attachment)

_HEADER, _CELLS = ",".join(COLUMNS) + "\n", ",0" * (len(COLUMNS) - 1) + "\n"
case("CSV line", "line over the limit", log, "a.csv", 8 << 30)
case("CSV header", "20000 columns", log, "a.csv", lambda: ("a," * 400_000 + "\n") * 50)
case("CSV row", "20000 columns", log, "a.csv", lambda: _HEADER + ("10," * 300_000 + "\n") * 50)
case(
    "CSV rate",
    "1e-06 s apart",
    log,
    "a.csv",
    lambda: _HEADER + "".join(f"{i}e-6{_CELLS}" for i in range(2000)),
)


def results(rig, name, content):
    read_evidence([file_of(rig, name, content)])


def baseline(rig, content):
    rig.setup().with_baseline(file_of(rig, "a.json", content))


case(
    "results",
    "2000000 lines",
    results,
    "a.csv",
    lambda: "case_id,sim_metric,real_metric\n" + "a,1,1\n" * 5_000_000,
)
case("records", "1000000 lines", results, "a.jsonl", lambda: "{}\n" * 5_000_000)
case("record size", "line over the limit", results, "a.jsonl", 1 << 26)
case("record nesting", "no episode record", results, "a.jsonl", lambda: '{"a":' * 100_000)
case("baseline size", "limit of 16 MB", baseline, 8 << 30)
case("baseline nesting", "is not a baseline", baseline, lambda: "[" * 10**7)
case("accepted size", "limit of 1 MB", lambda rig: load_accepted(file_of(rig, "a.json", 8 << 30)))
case(
    "calibration size",
    "limit of 16 MB",
    lambda rig: rig.setup(f"calibration={file_of(rig, 'a.json', 8 << 30)}"),
)
case(
    "model size",
    "limit of 64 MB",
    lambda rig: rig.setup(f"model.path={file_of(rig, 'a.xml', 8 << 30)}"),
)


def model(rig, before, added):
    (rig.folder / "leg.xml").write_text(MODEL.replace(before, added + before))
    rig.setup()


_TWICE = '<replicate count="9000"><replicate count="9000"><site/></replicate></replicate>'
_FIELD = '<asset><hfield name="a" nrow="20000" ncol="20000" size="1 1 1 1"/></asset>'
case("model repeats", "100000 elements", model, "</worldbody>", _TWICE)
case(
    "model in itself",
    "includes itself",
    model,
    "<default>",
    '<asset><model file="leg.xml"/></asset>',
)
case("model keys", "nkey is over", model, "<default>", '<size nkey="100000000"/>')
case("model memory", "memory is over", model, "<default>", '<size memory="100G"/>')
case("model cells", "25000000 cells", model, "<default>", _FIELD)
case("model timestep", "under the limit", model, "<default>", '<option timestep="1e-9"/>')


def frame(_, width, height, more=0):
    content = np.frombuffer(b"P5 %d %d 255\n" % (width, height) + bytes(more), np.uint8)
    decode_frame(type("Frame", (), {"data": content}), COMPRESSED)


case(
    "picture",
    "80 megapixels",
    lambda rig: read_picture(file_of(rig, "a.pgm", lambda: "P5 60000 60000 255\n")),
)
case("camera frame", "40 megapixels", frame, 8000, 8000)
case("camera frame's height", "16 times as high", frame, 100, 50_000, 5_000_000)


def port(name, kind=TensorProto.FLOAT, shape=(1, 2)):
    return helper.make_tensor_value_info(name, kind, shape)


def saved_graph(path, nodes, inputs, constants=()):
    graph = helper.make_graph(nodes, "policy", inputs, [port("actions")], constants)
    sets = [helper.make_opsetid("", 17), helper.make_opsetid("own", 1)]
    path.write_bytes(helper.make_model(graph, opset_imports=sets, ir_version=8).SerializeToString())
    return path


def wide_network(rig):
    nodes = [helper.make_node("Identity", ["obs"], ["actions"])]
    inputs = [port("obs"), port("h_in", shape=(1, 10**12))]
    network.load_onnx(saved_graph(rig.folder / "a.onnx", nodes, inputs))


def endless_network(rig):
    network.MAX_SECONDS = 0.2
    flag = partial(port, kind=TensorProto.BOOL, shape=())
    copies = [helper.make_node("Identity", [a], [b]) for a, b in ("cd", "xy")]
    inputs = [port("i", TensorProto.INT64, ()), flag("c"), port("x")]
    body = helper.make_graph(copies, "body", inputs, [flag("d"), port("y")])
    nodes = [helper.make_node("Loop", ["", "yes", "obs"], ["actions"], body=body)]
    yes = onnx.numpy_helper.from_array(np.array(True), "yes")
    saved_graph(rig.folder / "a.onnx", nodes, [port("obs")], [yes])
    rig.configure(policy={"path": "a.onnx", "observation": ["joint_position"]})
    setup = rig.setup()
    setup.policy.step(
        setup.policy.initial_memory(), np.zeros(len(setup.robot.layout.state)), np.zeros(2)
    )


case(
    "policy size", "limit of 512 MB", lambda rig: network.load_onnx(file_of(rig, "a.onnx", 8 << 30))
)
case("policy inputs", "1000000 values", wide_network)
case("policy loop", "a step is over the limit", endless_network)


def attempt(name):
    """The outcome in a child process, with its CPU time and its peak resident memory."""
    size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    with tempfile.TemporaryDirectory() as folder:
        said = Path(folder, "said")
        if not (child := os.fork()):
            try:
                resource.setrlimit(resource.RLIMIT_AS, (size + (MEGABYTES << 20),) * 2)
                resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
                CASES[name][0](Rig(Path(folder)))
                said.write_text("taken")
            except Exception as error:
                said.write_text(f"{type(error).__name__}: {error}")
            finally:
                os._exit(0)
        _, status, used = os.wait4(child, 0)
        return {
            "case": name,
            "seconds": round(used.ru_utime + used.ru_stime, 2),
            "megabytes": used.ru_maxrss >> 10,
            "said": said.read_text() if said.exists() else f"ended with status {status}",
        }


if __name__ == "__main__":
    Definitions().members(wire.JOINT_STATE)  # Once, and not in every child.
    for name in CASES:
        print(json.dumps(attempt(name)), flush=True)
