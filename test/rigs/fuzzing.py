"""Each target takes a folder, and returns a function that feeds a parser one damaged sample.

A longer campaign than the tests': ``python test/fuzzing.py SECONDS [FIRST_SEED [TARGET...]]``.
"""

import faulthandler
import io
import json
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
import warnings
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

from gap_monitor.checks.perception.cameras.decoding import decode_frame
from gap_monitor.checks.perception.common.messages import deserialize
from gap_monitor.checks.perception.ranging.depth import sweep_from_depth
from gap_monitor.checks.perception.ranging.sweeps import sweep_from_cloud, sweep_from_scan
from gap_monitor.checks.perception.scenes.occupancy_map import OccupancyMap
from gap_monitor.cli.main import main
from gap_monitor.config.load import load_config
from gap_monitor.config.perception import COMPRESSED, IMAGE
from gap_monitor.demo import wire
from gap_monitor.episodes.panel import PanelRunner
from gap_monitor.io.logs.base import Log
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.io.messages.cdr import BadMessageError, FieldMap
from gap_monitor.io.messages.cdr_writer import serialize
from gap_monitor.io.messages.definitions import Definitions, typestore
from gap_monitor.io.pictures import read_picture
from gap_monitor.io.sync.intake import Intake
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.accepted import load_accepted
from gap_monitor.recording.events import encode_result
from gap_monitor.recording.opening import open_log
from gap_monitor.recording.replay_file import FRAME_TYPE, ReplayWriter, frame_message
from gap_monitor.recording.replay_log import ReplayPart
from gap_monitor.signals.frame import Sample
from gap_monitor.signals.time import SECOND
from gap_monitor.tools.replay.run import replay_log
from gap_monitor.utils.errors import InputError
from rigs.bags import leg_messages, write_bag
from rigs.contracts import ISAAC_LAB, MJLAB, UNITREE, exported
from rigs.deployed import save_network
from rigs.leg import MODEL, ROOT, Rig, as_text, record
from rigs.lerobot import dataset
from rigs.messages import UPSTREAM, message
from rigs.mutating import mutated_bytes, mutated_text, mutated_tree
from rigs.room import Room, config_of
from rigs.urdf import SERVOS, urdf

STORED = ROOT / "test/fixtures/v1"
LONGEST_MESSAGE = 4000
TARGETS = {}


def target(function):
    TARGETS[function.__name__] = function
    return function


def is_taken(attempt, seed):
    """False if the sample is refused in the proper way. Any other outcome raises."""
    try:
        attempt(random.Random(seed))
    except (InputError, BadMessageError) as error:
        said = str(error)
    else:
        return True
    assert said.replace("\n", "").isprintable(), said
    assert 0 < len(said) <= LONGEST_MESSAGE, said
    return False


def write(path, text):
    path.write_bytes(text.encode(errors="surrogatepass"))
    return path


def damaged(rng, tree, full=None):
    """As JSON, which is also YAML."""
    if rng.random() < 0.2:
        return mutated_text(rng, json.dumps(tree, indent=1))
    return json.dumps(mutated_tree(rng, tree, full))


class Still(Log):
    """A few ticks of a robot that holds still, for any config."""

    def samples(self):
        for tick in range(1, 7):
            at = round(tick * SECOND / self._config.rate)
            for codec in self._intake.codecs:
                columns = tuple(sorted({c for r in codec.readings for c in r.columns if c >= 0}))
                yield Sample(codec.index, columns, np.full(len(columns), 0.1), at, at, at)


def judge(setup, path=None):
    """The result must be valid JSON, as ``replay --json`` prints it."""
    layout = setup.robot.layout
    log = open_log(path, setup.config, layout) if path else Still(Path(), setup.config, layout)
    json.dumps(replay_log(setup, log).to_json(), allow_nan=False)


def judge_stream(rng, setup, sent):
    """As the node does, with one message in five damaged."""
    damaged_stream = [
        (t, at, mutated_bytes(rng, raw) if rng.random() < 0.2 else raw) for t, at, raw in sent
    ]
    log = StreamLog(damaged_stream, 1, setup.config, setup.robot.layout)
    json.dumps(replay_log(setup, log).to_json(), allow_nan=False)


def command(*words):
    with redirect_stdout(io.StringIO()), redirect_stderr(said := io.StringIO()):
        if main([str(word) for word in words]):
            raise InputError(said.getvalue().strip())


def vendors_messages():
    motors = [{"q": 0.1}] * 2
    yield message("a", "unitree_go/LowState", 0, motor_state=motors), {"joints": ["hip", "knee"]}
    point = {"positions": [1, 2], "velocities": [3, 4]}
    kind = "control_msgs/JointTrajectoryControllerState"
    yield message("a", kind, 0, joint_names=["hip", "knee"], feedback=point), {}
    fields = {"{joint}/position": {"path": "servos[{index}].degrees", "unit": "deg"}}
    source = {"fields": fields, "names": "servos[{index}].id", "stamp": "micros"}
    yield message("a", "acme/Servos", 0, note="x", servos=[(1, 2, 3), (2, 3, 4)]), source


def with_types(rig):
    for name, text in UPSTREAM.items():
        (file := rig.folder / f"{name.replace('/', '/msg/')}.msg").parent.mkdir(0o777, True, True)
        file.write_text(text.replace("; ", "\n"))
    return rig.configure(messages=".", csv=None, goal=None)


@target
def raw_messages(folder):
    rig, cases = with_types(Rig(folder)), []
    for (_, kind, _, raw), settings in vendors_messages():
        aliases = {"hip": "1", "knee": "2"} if "names" in settings else None
        rig.configure(state={"topic": "a", "type": kind, **settings}, aliases=aliases)
        cases.append((rig.setup(), 0, raw))
    drone, legged = (Setup.load(ROOT / f"config/{name}.yaml") for name in ("drone", "quadruped"))
    turn, zero = (1, 0, 0, 0), (0, 0, 0)
    cases += [
        (drone, 0, wire.odometry(1, zero, turn, zero, zero)),
        (drone, 2, wire.float_array([0.5] * 4)),
        (legged, 0, wire.joint_state(1, legged.robot.layout.joints, [0.1] * 12)),
        (legged, 1, wire.imu(1, turn, zero, zero)),
        (legged, 4, wire.string("walking")),
    ]
    cases = [(Intake(setup.config, setup.robot.layout).codecs[i], raw) for setup, i, raw in cases]
    for codec, raw in cases:
        codec.decode(raw, 0, 0)

    def attempt(rng):
        codec, raw = rng.choice(cases)
        try:
            codec.decode(mutated_bytes(rng, raw), 0, 0)
        except InputError as error:
            raise AssertionError("this would end the node") from error

    return attempt


@target
def message_stream(folder):
    setup = Rig(folder).setup()
    sent = [(topic[1:], at, raw) for topic, _, at, raw in leg_messages(record(0.2))]
    return lambda rng: judge_stream(rng, setup, sent)


@target
def definitions(_folder):
    kind, line = "acme/msg/Servos", "=" * 80
    texts = [
        f"uint8 A=1 # c\nstring<=9 note 'x'\nuint64 micros\nServo[] servos\nServo[2] more\n{line}\n"
        "MSG: acme/Servo\nuint8 id\nfloat64 degrees 1.5\nfloat32[<=3] rpm [1, 2]\n",
        f"{line}\nIDL: {kind}\nmodule acme {{ module msg {{ typedef double pair[2];\n"
        "struct Servo { uint8 id; @default (value=1) double degrees; pair rpm; };\n"
        "struct Servos { string<9> note; uint64 micros; sequence<acme::msg::Servo> servos; };};};",
    ]
    raw = serialize(kind, Definitions((), {kind: texts[0]}), {"servos[1].degrees": 1.0}) + bytes(64)

    def attempt(rng):
        known = Definitions((), {kind: mutated_text(rng, rng.choice(texts))})
        known.member_at(kind, "servos[0].degrees")
        FieldMap(raw, kind, known, known.members(kind)).constant("servos[0].degrees")
        serialize(kind, known, {"servos[0].degrees": 1.0})

    return attempt


@target
def field_paths(folder):
    rig = with_types(Rig(folder))
    setup, raw = rig.setup(), message("a", "unitree_go/LowState", 0)[3]
    fields = {
        "{joint}/position": "motor_state[{index}].q|motor_state[{index}].q_raw",
        "hip/velocity": "wireless_remote[4]:float32",
    }
    state = {"topic": "a", "type": "unitree_go/LowState", "joints": ["hip", "knee"]}
    paths = {"fields": fields, "stamp": "tick", "names": None}

    def attempt(rng):
        changed = json.loads(json.dumps(paths))
        holder, key = rng.choice([*((changed["fields"], k) for k in fields), (changed, "stamp")])
        path = mutated_text(rng, rng.choice([*fields.values(), "tick", "imu_state.rpy[{index}]"]))
        holder[key], changed["names"] = (path, None) if rng.random() < 0.7 else (holder[key], path)
        config = load_config(rig.config, [f"state={json.dumps(state | changed)}"])
        codec = Intake(config, setup.robot.layout).codecs[0]
        codec.check_paths()
        codec.encode(codec.decode(raw, 0, 0), 1)

    return attempt


@target
def config(folder):
    shutil.copytree(ROOT / "config", folder, dirs_exist_ok=True)
    modes = {"off": {"when": ["abs(hip/position) > 3", "silent(commands)"]}}
    episodes = {"success": "distance(*/position, goal) < 0.1", "end": "knee/velocity > 9"}
    Rig(folder).configure(modes=modes, episodes=episodes, training={"command_delay": [0, 1]})
    loaded = [load_config(file) for file in sorted(folder.glob("*.yaml"))]
    trees = [
        (config.model_dump(mode="json", exclude_unset=True), config.model_dump(mode="json"))
        for config in loaded
    ]

    def attempt(rng):
        judge(Setup.load(write(folder / "own.yml", damaged(rng, *rng.choice(trees)))))

    return attempt


@target
def yaml_text(folder):
    shutil.copytree(ROOT / "config", folder, dirs_exist_ok=True)
    texts = [file.read_text() for file in sorted(folder.glob("*.yaml"))]

    def attempt(rng):
        text, overrides = rng.choice(texts), ["state.0.rate=9", "model.path=arm/arm.xml"]
        if rng.random() < 0.3:
            overrides = [mutated_text(rng, rng.choice(overrides))]
            load_config(write(folder / "own.yml", text), overrides)
        else:
            load_config(write(folder / "own.yml", mutated_text(rng, text)))

    return attempt


@target
def panel(folder):
    case = {"id": "a", "start": {"waist/position": 0.1}, "success": "abs(waist/position) < 1"}
    case["goal"] = [{"waist/position": 0.2}, {"at": 0.2, "elbow/position": 1}]
    tree = {"cases": [case], "spread": {"*/position": 0.1}, "noise": {"*/velocity": 0.01}}

    def attempt(rng):
        file = write(folder / "panel.yaml", damaged(rng, tree))
        setup = Setup.load(ROOT / "config/arm.yaml", [f"episodes={{panel: {file}, duration: 0.5}}"])
        runner = PanelRunner(setup.config, setup.robot, setup.policy, setup.task)
        json.dumps(runner.run(setup.task.panel.cases[0], 0), allow_nan=False)

    return attempt


@target
def model(folder):
    rig, texts = Rig(folder).configure(actuators=SERVOS), (MODEL, urdf("package://a/b.stl"))

    def attempt(rng):
        write(folder / "leg.xml", mutated_text(rng, rng.choice(texts)))
        judge(rig.setup())

    return attempt


def pictures_as(*formats):
    shades = np.random.default_rng(0).choice(np.array([0, 205, 254], np.uint8), (24, 32))
    for name in formats:
        Image.fromarray(shades).save(content := io.BytesIO(), name)
        yield content.getvalue()


@target
def nav2_map(folder):
    tree = {"image": "map.pgm", "resolution": 0.05, "origin": [-1, -1, 0], "negate": 0}
    tree |= {"occupied_thresh": 0.65, "free_thresh": 0.25, "mode": "trinary"}
    (image,) = pictures_as("PPM")

    def attempt(rng):
        in_image = rng.random() < 0.3
        (folder / "map.pgm").write_bytes(mutated_bytes(rng, image) if in_image else image)
        file = write(folder / "map.yaml", json.dumps(tree) if in_image else damaged(rng, tree))
        OccupancyMap(file).cast(np.array([0, 0, 0.3]), np.eye(3), 10.0)

    return attempt


@target
def pictures(folder):
    files = list(pictures_as("PNG", "JPEG", "BMP", "PPM", "TIFF", "WEBP"))

    def attempt(rng):
        (folder / "a.png").write_bytes(mutated_bytes(rng, rng.choice(files)))
        assert read_picture(folder / "a.png").shape[2] == 3

    return attempt


@target
def sensor_messages(folder):
    cases = [(IMAGE, wire.image(1, np.zeros((24, 32, 3), np.uint8)), None)]
    for content in pictures_as("PNG", "JPEG"):
        cases.append(
            (
                COMPRESSED,
                message("a", COMPRESSED.replace("msg/", ""), 0, data=list(content))[3],
                None,
            )
        )
    for name in ("scan", "cloud", "depth"):
        (sensor,) = load_config(config_of(folder, name)).perception.range
        raw = next(raw for topic, _, raw in Room(name).stream(1) if topic == sensor.topic)
        cases.append((sensor.type, raw, sensor.model_copy(update={"fov": 1.0})))

    def attempt(rng):
        kind, raw, sensor = rng.choice(cases)
        decoded = deserialize(mutated_bytes(rng, raw), kind)
        if sensor is None:
            decode_frame(decoded, kind)
        elif kind == IMAGE:
            sweep_from_depth(decoded, sensor, None)
        else:
            sweep_from_cloud(decoded, sensor, 0) if "Cloud" in kind else sweep_from_scan(
                decoded, sensor
            )

    return attempt


@target
def sensor_stream(folder):
    kinds = ("scan", "cloud", "depth")
    cases = [(Setup.load(config_of(folder, kind)), list(Room(kind).stream(0.6))) for kind in kinds]
    return lambda rng: judge_stream(rng, *rng.choice(cases))


@target
def csv_log(folder):
    rig, rows = Rig(folder), record(0.2)
    listing = "time,q,u\n" + "".join(f'{r[0]},"[{r[1]}, {r[2]}]","{r[7:9]}"\n' for r in rows)
    by_joint = "time;j;q;u\n" + "".join(
        f"2024-01-01 10:00:{r[0]:06.3f};{j};{r[1 + j]:.4f};{r[7 + j]:.4f}\n".replace(".", ",")
        for r in rows
        for j in range(2)
    )
    cases = [(rig.setup(), as_text(rows))]
    for text, index, more in ((listing, "[{index}]", {}), (by_joint, "", {"joint": "j"})):
        columns = {"state": "q", "command": "u"}
        columns = {key: {"{joint}/position": prefix + index} for key, prefix in columns.items()}
        cases.append((rig.configure(csv=columns | more | {"even_rows": True}).setup(), text))

    def attempt(rng):
        setup, text = rng.choice(cases)
        file = write(folder / "log.csv", mutated_text(rng, text))
        if rng.random() < 0.2:
            file.write_bytes(mutated_bytes(rng, text.encode(rng.choice(("utf-8", "utf-16")))))
        judge(setup, file)

    return attempt


@target
def results_csv(folder):
    text = "case_id,policy_id,sim_metric,real_metric,failure_label,replay_uri,better\n" + "".join(
        f"c{i % 3},p{i // 3},0.{i + 1},{i}5%,contact,file:///a,more\n" for i in range(6)
    )

    def attempt(rng):
        pairs, sim = write(folder / "a.csv", text), write(folder / "b.csv", text)
        write(rng.choice((pairs, sim)), mutated_text(rng, text))
        command("report", pairs, "--sim", sim, "--json", "--html", folder / "a.html")

    return attempt


@target
def episode_records(folder):
    first, *rest = (STORED / "records.jsonl").read_text().splitlines()

    def attempt(rng):
        lines = [damaged(rng, json.loads(first)), *rest[: rng.randrange(2)]]
        file = write(folder / "records.jsonl", "\n".join(lines))
        command("report", file, "--html", folder / "a.html", *["--json"] * rng.randrange(2))

    return attempt


@target
def bags(folder):
    setup, sent = Rig(folder).setup(), list(leg_messages(record(0.1)))
    ways = [("MCAP", None), ("MCAP", "STORAGE"), ("MCAP", "MESSAGE"), ("MCAP", "FILE")]
    paths = [write_bag(folder / f"b{i}", sent, *way) for i, way in enumerate([*ways, ["SQLITE3"]])]
    files = [file for path in paths for file in path.glob("b*")]
    files = [(path, path.read_bytes()) for path in (*files, write_bag(folder / "old.bag", sent))]

    def attempt(rng):
        file, content = rng.choice(files)
        file.write_bytes(mutated_bytes(rng, content))
        judge(setup, file)

    return attempt


@target
def lerobot(folder):
    root = dataset(folder / "set", 2, ["knee", "hip", "gripper"])
    setup = Rig(folder).configure(state="joint_states", lerobot={"unit": "deg"}).setup()
    info, table = root / "meta/info.json", min(root.glob("data/*/*"))
    tree, content = json.loads(info.read_text()), table.read_bytes()

    def attempt(rng):
        in_table = rng.random() < 0.5
        write(info, json.dumps(tree) if in_table else damaged(rng, tree))
        table.write_bytes(mutated_bytes(rng, content) if in_table else content)
        list(open_log(table, setup.config, setup.robot.layout).frames())

    return attempt


@target
def replay_bytes(folder):
    setup, content = Setup.load(STORED / "leg.yaml"), min(STORED.glob("replays/*")).read_bytes()

    def attempt(rng):
        (folder / "a.mcap").write_bytes(mutated_bytes(rng, content))
        list(open_log(folder / "a.mcap", setup.config, setup.robot.layout).frames())

    return attempt


@target
def replay_content(folder):
    """Files whose checksums are right."""
    rig = Rig(folder).configure(episodes={"duration": 0.5})
    rig.replay(record(0.8), out=folder / "out")
    setup, part = rig.setup(), ReplayPart.of(max(folder.glob("out/replays/*")))
    layout, snapshot = setup.robot.layout, json.loads(part.attachment("snapshot", []))
    frames = list(open_log(part.path, setup.config, layout).frames())[:6]
    stored = open_log(STORED, setup.config, layout).frames()
    verdicts = [json.loads(encode_result(result)) for frame in stored for result in frame.results]
    requests = [["start", "a"], ["end", "success"], ["acknowledge", 1]]
    requests.append(["accept", json.loads((STORED / "accepted.json").read_text())["gaps"]])

    def attempt(rng):
        way, written, file = rng.randrange(5), list(frames), folder / "a.mcap"
        about = {
            k: mutated_text(rng, v) if way == 0 and k != "shape" else v
            for k, v in part.about.items()
        }
        saved = damaged(rng, snapshot) if way == 1 else json.dumps(snapshot)
        entries = [frame_message(frame) for frame in written]
        if way in (2, 3):
            key, trees = ("verdicts", verdicts) if way == 2 else ("requests", requests)
            said = damaged(rng, rng.choice(trees)).encode(errors="replace").decode()
            message = replace(
                typestore().deserialize_cdr(entries[1].raw, FRAME_TYPE), **{key: [said]}
            )
            entries[1] = entries[1]._replace(
                raw=bytes(typestore().serialize_cdr(message, FRAME_TYPE))
            )
        if way == 4:
            entries[2] = entries[2]._replace(raw=mutated_bytes(rng, entries[2].raw))
        file.unlink(missing_ok=True)
        about = {key: text.encode(errors="replace").decode() for key, text in about.items()}
        attached = {"snapshot": saved.encode(errors="replace").decode()}
        writer = ReplayWriter(file, setup.config, layout, about, attached, 0)
        for entry in entries:
            writer.write(entry)
        writer.close()
        judge(setup, file)

    return attempt


@target
def contracts(folder):
    rig = Rig(folder)
    exported(rig, "unitree")
    unitree = yaml.safe_load(UNITREE.replace("!!python/object/apply:builtins.slice", ""))

    def attempt(rng):
        tree = rng.choice((ISAAC_LAB, unitree, MJLAB))
        metadata, overrides = None, []
        if tree is MJLAB:
            key = rng.choice(list(MJLAB))
            text = mutated_text(rng, MJLAB[key]).encode(errors="replace").decode()
            metadata, overrides = MJLAB | {key: text}, ["policy.contract=null", "rate=50"]
        save_network(folder / "policy.onnx", {"obs": 10}, metadata=metadata)
        write(folder / "contract.yaml", damaged(rng, tree))
        judge(rig.setup(*overrides))

    return attempt


@target
def network(folder):
    policy = {"path": "policy.onnx", "observation": ["joint_position"]}
    rig, file = Rig(folder).configure(policy=policy), folder / "policy.onnx"
    save_network(file, {"obs": 2}, hidden=2, metadata={"a": "b"})
    content = file.read_bytes()

    def attempt(rng):
        file.write_bytes(mutated_bytes(rng, content))
        judge(rig.setup())

    return attempt


@target
def baseline(folder):
    """``learned.json`` is one too."""
    setup, log = Setup.load(STORED / "leg.yaml"), Rig(folder).log(record(0.3))
    tree = json.loads((STORED / "baseline.json").read_text())
    tree["standing"] = [{"key": "command_delay", "sizes": [0.02]}]
    return lambda rng: judge(setup.with_baseline(write(folder / "a.json", damaged(rng, tree))), log)


@target
def accepted(folder):
    tree = json.loads((STORED / "accepted.json").read_text())
    return lambda rng: load_accepted(write(folder / "a.json", damaged(rng, tree)))


@target
def calibration(folder):
    shutil.copytree(STORED / "fit", folder, dirs_exist_ok=True)
    tree, log = json.loads((folder / "calibration.json").read_text()), Rig(folder).log(record(0.2))

    def attempt(rng):
        write(folder / "calibration.json", damaged(rng, tree))
        judge(Setup.load(folder / "config.yaml"), log)

    return attempt


class HangError(BaseException):
    pass


def campaign(name, seconds, first):
    """Prints each kind of failure once, with the seed that repeats it."""

    def give_up(*_):
        raise HangError

    signal.signal(signal.SIGALRM, give_up)
    with tempfile.TemporaryDirectory() as folder:
        attempt, taken, failures = TARGETS[name](Path(folder)), 0, {}
        end = time.process_time() + seconds
        for seed in count(first):
            try:
                signal.alarm(20)
                faulthandler.dump_traceback_later(30, exit=True)  # Native code ignores the alarm.
                taken += is_taken(attempt, seed)
            except (Exception, HangError) as error:
                frames = traceback.extract_tb(error.__traceback__)
                in_package = [
                    f"{Path(f.filename).name}:{f.lineno}"
                    for f in frames
                    if str(ROOT / "gap_monitor") in f.filename
                ]
                failures.setdefault(
                    (type(error).__name__, *in_package[-2:]), (seed, ascii(str(error))[:120])
                )
            finally:
                signal.alarm(0)
                faulthandler.cancel_dump_traceback_later()
            if time.process_time() > end:
                break
    print(f"{name}: {seed - first + 1} cases, {taken} taken, {len(failures)} failures", flush=True)
    for place, (seed, text) in failures.items():
        print(f"  seed {seed}:", *place, text, flush=True)
    return len(failures)


if __name__ == "__main__":
    warnings.simplefilter("error", RuntimeWarning)
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    seconds, first = float(sys.argv[1]), int([*sys.argv, 0][2])
    sys.exit(any([campaign(name, seconds, first) for name in sys.argv[3:] or TARGETS]))  # noqa: C419
