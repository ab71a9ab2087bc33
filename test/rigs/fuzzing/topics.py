"""Fuzz targets for messages on topics, their definitions and the paths into them."""

import copy
import json

from gap_monitor.config.load import load_config
from gap_monitor.demo import wire
from gap_monitor.io.messages.cdr import FieldMap
from gap_monitor.io.messages.cdr_writer import serialize
from gap_monitor.io.messages.definitions import Definitions
from gap_monitor.io.sync.intake import Intake
from gap_monitor.monitor.setup import Setup
from gap_monitor.utils.errors import InputError
from rigs.bags import leg_messages
from rigs.fuzzing.harness import (
    replay_damaged_stream,
)
from rigs.leg import ROOT, Rig, record
from rigs.messages import UPSTREAM, message
from rigs.mutating import mutated_bytes, mutated_text


def _vendor_messages():
    """Messages of makers' types, each with the settings that read it."""
    motors = [{"q": 0.1}] * 2
    yield message("a", "unitree_go/LowState", 0, motor_state=motors), {"joints": ["hip", "knee"]}
    point = {"positions": [1, 2], "velocities": [3, 4]}
    kind = "control_msgs/JointTrajectoryControllerState"
    yield message("a", kind, 0, joint_names=["hip", "knee"], feedback=point), {}
    fields = {"{joint}/position": {"path": "servos[{index}].degrees", "unit": "deg"}}
    source = {"fields": fields, "names": "servos[{index}].id", "stamp": "micros"}
    yield message("a", "acme/Servos", 0, note="x", servos=[(1, 2, 3), (2, 3, 4)]), source


def _with_vendor_types(rig):
    for name, text in UPSTREAM.items():
        file = rig.folder / f"{name.replace('/', '/msg/')}.msg"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text.replace("; ", "\n"))
    return rig.configure(messages=".", csv=None, goal=None)


def raw_messages(folder):
    """The bytes of one message, which may be dropped but must never end the node."""
    rig = _with_vendor_types(Rig(folder))
    cases = []
    for (_, kind, _, raw), settings in _vendor_messages():
        aliases = {"hip": "1", "knee": "2"} if "names" in settings else None
        rig.configure(state={"topic": "a", "type": kind, **settings}, aliases=aliases)
        cases.append((rig.setup(), 0, raw))
    drone, legged = (Setup.load(ROOT / f"config/{name}.yaml") for name in ("drone", "quadruped"))
    level = (1, 0, 0, 0)
    zero = (0, 0, 0)
    cases += [
        (drone, 0, wire.odometry(1, zero, level, zero, zero)),
        (drone, 2, wire.float_array([0.5] * 4)),
        (legged, 0, wire.joint_state(1, legged.robot.layout.joints, [0.1] * 12)),
        (legged, 1, wire.imu(1, level, zero, zero)),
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


def message_stream(folder):
    """The leg's messages, through the whole monitor."""
    setup = Rig(folder).setup()
    messages = [(topic[1:], time, raw) for topic, _, time, raw in leg_messages(record(0.2))]
    return lambda rng: replay_damaged_stream(rng, setup, messages)


def definitions(_folder):
    """A message definition, as .msg or IDL."""
    kind = "acme/msg/Servos"
    line = "=" * 80
    texts = [
        f"uint8 A=1 # c\nstring<=9 note 'x'\nuint64 micros\nServo[] servos\nServo[2] more\n{line}\n"
        "MSG: acme/Servo\nuint8 id\nfloat64 degrees 1.5\nfloat32[<=3] rpm [1, 2]\n",
        f"{line}\nIDL: {kind}\nmodule acme {{ module msg {{ typedef double pair[2];\n"
        "struct Servo { uint8 id; @default (value=1) double degrees; pair rpm; };\n"
        "struct Servos { string<9> note; uint64 micros; sequence<acme::msg::Servo> servos; };};};",
    ]
    raw = serialize(kind, Definitions((), {kind: texts[0]}), {"servos[1].degrees": 1.0}) + bytes(64)

    def attempt(rng):
        types = Definitions((), {kind: mutated_text(rng, rng.choice(texts))})
        types.member_at(kind, "servos[0].degrees")
        FieldMap(raw, kind, types, types.members(kind)).constant("servos[0].degrees")
        serialize(kind, types, {"servos[0].degrees": 1.0})

    return attempt


def field_paths(folder):
    """The paths by which a config picks fields from a message."""
    rig = _with_vendor_types(Rig(folder))
    setup = rig.setup()
    raw = message("a", "unitree_go/LowState", 0).raw
    fields = {
        "{joint}/position": "motor_state[{index}].q|motor_state[{index}].q_raw",
        "hip/velocity": "wireless_remote[4]:float32",
    }
    state = {"topic": "a", "type": "unitree_go/LowState", "joints": ["hip", "knee"]}
    paths = {"fields": fields, "stamp": "tick", "names": None}

    def attempt(rng):
        changed = copy.deepcopy(paths)
        slots = [(changed["fields"], key) for key in fields] + [(changed, "stamp")]
        section, key = rng.choice(slots)
        path = mutated_text(rng, rng.choice([*fields.values(), "tick", "imu_state.rpy[{index}]"]))
        if rng.random() < 0.7:
            section[key] = path
        else:
            changed["names"] = path
        config = load_config(rig.config, [f"state={json.dumps(state | changed)}"])
        codec = Intake(config, setup.robot.layout).codecs[0]
        codec.check_paths()
        codec.encode(codec.decode(raw, 0, 0), 1)

    return attempt
