"""Other people's files run no code without --allow-code. Each trap here would create a file."""

import os
import sys
import zipfile

import numpy as np
import pytest
from onnx import GraphProto, ModelProto, TensorProto, helper

from gap_monitor import Engine, InputError
from gap_monitor.checks.perception.scenes.occupancy_map import OccupancyMap
from gap_monitor.config.load import load_config, load_panel
from gap_monitor.io.logs.bag import as_cdr, definitions_of
from gap_monitor.io.logs.bag_file import BagChannel
from gap_monitor.io.pictures import read_picture
from gap_monitor.policy.network import load_onnx
from gap_monitor.policy.weight_files import check_weight_files
from rigs.bags import leg_messages, write_bag
from rigs.contracts import UNITREE, export_policy
from rigs.deployed import save_network
from rigs.leg import MODEL, POLICY, POLICY_CODE, record
from rigs.oversized import saved_graph, tensor_info
from rigs.urdf import SERVOS, urdf

pytestmark = pytest.mark.usefixtures("undiagnosed")


@pytest.fixture
def canary(rig):
    path = rig.folder / "canary"
    yield path
    assert not path.exists()


def code_that_creates(canary):
    return f"open({str(canary)!r}, 'w').close()"


@pytest.mark.parametrize("target", ["trap.py:act", "trap:act"])
@pytest.mark.parametrize("key", ["policy", "episodes"])
def test_no_command_imports_what_a_config_names(rig, tool, canary, key, target, monkeypatch):
    monkeypatch.syspath_prepend(rig.folder)
    (rig.folder / "trap.py").write_text(code_that_creates(canary) + POLICY_CODE)
    metrics = {"metrics": {"own": {"callable": target, "better": "less"}}}
    save_network(rig.folder / "a.onnx", {"obs": 2})
    rig.configure(policy={"path": "a.onnx", "observation": ["joint_position"]})
    rig.configure(**{key: POLICY | {"callable": target} if key == "policy" else metrics})
    log = rig.log(record(0.2))
    for words in (
        ("replay", log),
        ("baseline", log, "-o", "a.json"),
        ("check", log),
        ("stress", log),
        ("export", log, "-o", "a.parquet"),
        ("panel",),
    ):
        status, output = tool(words[0], rig.config, *words[1:])
        assert status
        assert "--allow-code" in output, words
    tool("fit", rig.config, log, "-o", "fit", "--jobs", 1)
    with pytest.raises(InputError, match="--allow-code"):
        Engine(rig.config)
    assert not canary.exists()
    assert tool("replay", rig.config, log, "--allow-code")[0] == 0
    canary.unlink()  # So the trap did work.
    sys.modules.pop("trap", None)


def test_yaml_tags_build_nothing(rig, canary):
    tag = f"!!python/object/apply:os.mkdir [{canary}]"
    file = rig.folder / "env.yaml"
    file.write_text(f"cases: {tag}\nimage: {tag}")
    for read in (load_config, load_panel, OccupancyMap):
        with pytest.raises(InputError):
            read(file)
    export_policy(rig, "unitree")
    (rig.folder / "contract.yaml").write_text(f"{UNITREE}\nfunc: {tag}")
    assert rig.setup().policy.joints == ("knee", "hip")


@pytest.mark.parametrize("name", ["a.pt", "a.pkl", "a.npy", "a.onnx", "zipped.onnx", "a.png"])
def test_a_pickle_is_never_loaded(rig, canary, name):
    content = f"cos\nmkdir\n(V{canary}\ntR.".encode()
    file = rig.folder / name
    file.write_bytes(content)
    if name.startswith("zipped"):
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("archive/data.pkl", content)
    for read in (load_onnx, read_picture, rig.replay, rig.setup().with_baseline):
        with pytest.raises(InputError):
            read(file)


@pytest.mark.slow
def test_an_onnx_file_names_no_library_and_no_file_outside_its_folder(rig):
    folder = rig.folder / "policy"
    folder.mkdir()
    custom = helper.make_node("Own", ["obs"], ["actions"], domain="own", library="libown.so")
    with pytest.raises(InputError, match="not a registered function"):
        load_onnx(saved_graph(folder / "a.onnx", [custom], [tensor_info("obs")]))

    def with_weights(location):
        weights = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[1, 2])
        weights.data_location = TensorProto.EXTERNAL
        weights.external_data.add(key="location", value=location)
        nodes = [helper.make_node("Add", ["obs", "w"], ["actions"])]
        return load_onnx(saved_graph(folder / "a.onnx", nodes, [tensor_info("obs")], [weights]))

    for parent in (folder, rig.folder):
        (parent / "w").write_bytes(np.float32([3, 4]).tobytes())
    assert with_weights("w").run([np.zeros(2)], np.zeros(0)).tolist() == [[3, 4]]
    for location in ("../w", str(rig.folder / "w")):
        with pytest.raises(InputError, match="weights outside its folder"):
            with_weights(location)


def model_with_weights(location, place="constant"):
    tensor = TensorProto(name="location", data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=location)
    node = helper.make_node("Constant", [], ["location"], value=tensor)
    proto = ModelProto()
    if place == "branch":
        node = helper.make_node("If", [], [], then_branch=GraphProto(node=[node]))
    if place == "sparse":
        proto.graph.sparse_initializer.add(values=tensor)
    else:
        container = proto.functions.add() if place == "function" else proto.graph
        container.node.append(node)
    return proto.SerializeToString()


@pytest.mark.parametrize("place", ["constant", "branch", "function", "sparse"])
def test_weight_files_are_found_wherever_a_tensor_can_lie(place):
    with pytest.raises(ValueError, match="outside its folder, in 'a/../../w'"):
        check_weight_files(model_with_weights("a/../../w", place))


def test_only_weight_files_inside_the_folder_pass():
    check_weight_files(model_with_weights("weights/a..b"))
    for location in ("/w", "*/_ORT_MEM_ADDR_/*"):
        with pytest.raises(ValueError, match="outside its folder"):
            check_weight_files(model_with_weights(location))
    for damaged in (b"\x3a\x80", b"\x3b"):
        with pytest.raises(ValueError, match="damaged"):
            check_weight_files(model_with_weights("w") + damaged)


def test_a_model_loads_no_plugin_and_expands_no_macro(rig, canary):
    plugin = f'<extension><plugin plugin="{rig.folder}/libown.so"/></extension><default>'
    entity = f'<!DOCTYPE robot [<!ENTITY a SYSTEM "file://{rig.config}">]><robot'
    for text, answer in (
        (MODEL.replace("<default>", plugin), "plugin .* not found"),
        (urdf(mass=f"${{{code_that_creates(canary)}}}"), "this is xacro"),
        (urdf().replace("<robot", entity), "entities are not supported"),
    ):
        (rig.folder / "leg.xml").write_text(text)
        with pytest.raises(InputError, match=answer):
            rig.configure(actuators=SERVOS).setup()


def test_a_bags_definitions_are_never_compiled(rig, monkeypatch):
    bag = write_bag(rig.folder / "a.bag", leg_messages(record(0.2)))
    rig.setup()  # ROS's own types are loaded by now.
    for name in ("register", "get_msgdef"):  # Where rosbags generates and runs Python.
        monkeypatch.setattr(f"rosbags.typesys.store.Typestore.{name}", None)
    assert rig.replay(bag)["ticks"] == 10
    channel = BagChannel("a", "acme/msg/Own", "uint8 a\nuint16 b", ros1=True)
    assert as_cdr(b"\1\2\3", channel, definitions_of([channel])) == b"\0\1\0\0\1\0\2\3"


def test_a_types_name_imports_only_an_installed_message(rig, canary, monkeypatch):
    pytest.importorskip("rclpy")
    from gap_monitor.ros.process import message_class

    monkeypatch.chdir(rig.folder)
    for folder, package in ((rig.folder / "site", "plain"), (rig.folder, "beside")):
        (folder / package / "msg").mkdir(parents=True)
        (folder / package / "__init__.py").write_text(code_that_creates(canary))
        monkeypatch.syspath_prepend(os.fspath(folder))
    (rig.folder / "beside/msg/_thing.py").touch()
    (rig.folder / "site/single.py").write_text(code_that_creates(canary))
    for name in ("plain/msg/Thing", "beside/msg/Thing", "single/msg/Thing", "plain.a/msg/B", "a"):
        with pytest.raises(InputError, match="is not installed"):
            message_class(name)
    for name in ("std_msgs/msg/UInt8MultiArray", "sensor_msgs/msg/PointCloud2"):
        assert message_class(name).__name__ == name.rpartition("/")[2]
