"""Topics at another rate than declared."""

import pytest

from rigs.bags import EPOCH, leg_messages, write_bag
from rigs.leg import record

pytestmark = pytest.mark.usefixtures("undiagnosed")


@pytest.mark.parametrize("declared", [25, 100])
def test_a_wrong_control_rate_is_reported_with_the_measured_one(rig, declared):
    bag = write_bag(rig.folder / "bag", leg_messages(record(3)))
    (alert,) = rig.replay(bag, overrides={"command.rate": declared})["alerts"]
    assert (alert["cause"], alert["estimate"]) == ("control_rate", pytest.approx(50, rel=0.05))


def test_a_wrong_rate_stays_open_while_its_topic_pauses(rig):
    rig.configure(command={"topic": "commands", "rate": 25, "expires": 0.5})
    messages = [
        message
        for message in leg_messages(record(4.5, still=True))
        if message.topic != "/commands" or message.time < EPOCH + 2 * 10**9
    ]
    alerts = rig.replay(write_bag(rig.folder / "bag", messages))["alerts"]
    assert [(alert["cause"], alert["end"]) for alert in alerts] == [("control_rate", None)]
