"""The monitor in a Python loop."""

import pytest

from gap_monitor import Engine
from rigs.leg import JOINTS, record

pytestmark = pytest.mark.usefixtures("undiagnosed")


def test_a_command_that_is_left_out_holds_although_its_topic_has_a_rate(rig):
    rows = record(1, noise=0, garble=lambda _: (0.4, -0.3))[::2]
    engine, results = Engine(rig.config), []
    for time, *values in rows:
        names = [f"{joint}/{kind}" for kind in ("position", "velocity") for joint in JOINTS]
        command = {} if results else {"hip/position": 0.4, "knee/position": -0.3}
        results.append(engine.step(time, dict(zip(names, values, strict=False)), command))
    assert {result["state"] for result in results[5:]} == {"learning"}
    assert max(abs(result["residuals"]["knee/velocity"]) for result in results[5:]) < 1e-3
