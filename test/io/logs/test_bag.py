"""Bags in each format, whole and damaged."""

import shutil

import pytest

from gap_monitor import InputError
from rigs.bags import leg_messages, write_bag
from rigs.leg import causes, record

pytestmark = pytest.mark.usefixtures("undiagnosed")


def assert_same_channels(result, clean):
    assert result["alerts"] == []
    assert result["ticks"] == clean["ticks"]
    for name, channel in clean["channels"].items():
        assert result["channels"][name] == pytest.approx(channel, abs=1e-6)


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
@pytest.mark.parametrize("compression", [None, "FILE", "MESSAGE"])
def test_a_bag_gives_what_its_csv_gives(rig, storage, compression):
    bag = write_bag(rig.folder / "bag", leg_messages(record(1)), storage, compression)
    clean = rig.replay(record(1))
    assert_same_channels(rig.replay(bag), clean)
    (bag / "metadata.yaml").unlink()
    assert_same_channels(rig.replay(bag), clean)
    assert_same_channels(rig.replay(next(bag.iterdir())), clean)


def test_a_ros1_bag_in_a_namespace(rig):
    bag = write_bag(rig.folder / "old.bag", leg_messages(record(1), "/left/leg"))
    assert_same_channels(rig.replay(bag), rig.replay(record(1)))


def test_a_bag_split_into_more_than_ten_files(rig):
    messages = list(leg_messages(record(1)))
    split = rig.folder / "split"
    split.mkdir()
    for part in range(12):
        bag = write_bag(rig.folder / f"p{part}", messages[13 * part : 13 * part + 13])
        shutil.move(next(bag.glob("*.mcap")), split / f"run_{part}.mcap")
    assert_same_channels(rig.replay(split), rig.replay(record(1)))


def test_a_bag_without_its_end_is_read_as_far_as_it_goes(rig):
    file = next(write_bag(rig.folder / "bag", leg_messages(record(1))).glob("*.mcap"))
    file.write_bytes(file.read_bytes()[:-200])
    result = rig.replay(file)
    assert result["ticks"] == 50
    assert "cut short" in result["notes"][0]


@pytest.mark.parametrize(
    ("override", "answer"),
    [
        ({"state.topic": "joints"}, "unknown topic 'joints'.* /joint_states"),
        ({"command.type": "JointState"}, "is a std_msgs/msg/Float64MultiArray, but command.type"),
    ],
)
def test_a_config_that_does_not_fit_the_bag(rig, override, answer):
    with pytest.raises(InputError, match=answer):
        rig.replay(write_bag(rig.folder / "bag", leg_messages(record(1))), overrides=override)


def test_other_joint_names_are_listed(rig):
    renamed = [(*rest, raw.replace(b"knee", b"shin")) for *rest, raw in leg_messages(record(1))]
    with pytest.raises(
        InputError, match=r"no knee/position on joint_states\. Names there: hip, shin"
    ):
        rig.replay(write_bag(rig.folder / "bag", renamed))


def test_a_garbled_message_is_a_data_alert(rig):
    messages = list(leg_messages(record(2)))
    topic, type_name, time, raw = messages[50]
    messages[50] = (topic, type_name, time, raw[:22])
    result = rig.replay(write_bag(rig.folder / "bag", messages))
    assert causes(result) == ["sensor_stale"]
    assert result["alerts"][0]["end"] is not None


@pytest.mark.parametrize("name", ["a.mcap", "a.db3", "a.bag", "a.db3.zstd"])
def test_a_file_that_is_no_bag(rig, name):
    (rig.folder / name).write_bytes(b"not a bag at all" * 20)
    with pytest.raises(InputError, match="no readable bag"):
        rig.replay(rig.folder / name)
