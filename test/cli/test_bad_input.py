"""How ``excite``, ``stress`` and ``export`` refuse bad input."""

import pytest

from rigs.leg import POLICY, ROOT, record

STRESS = ("stress", "leg.yaml", "log.csv", "--allow-code", "--seconds=1.5", "--jobs=1", "--json")


@pytest.mark.parametrize(
    ("words", "answer"),
    [
        (("excite", "leg.yaml", "-o", "log.csv"), "exists"),
        (("excite", ROOT / "config/drone.yaml", "-o", "new.csv"), "without feedback"),
        (
            ("export", "leg.yaml", "log.csv", "-o", "log.csv", "--allow-code"),
            "is no file of transitions",
        ),
        ((*STRESS, "--set=policy=null"), "needs a policy"),
        (STRESS[:3], "--allow-code"),
        ((*STRESS, "--at=9"), "no moment from 9 s on"),
        ((*STRESS, "--change=gains=0.5"), "PLACE/gains, with one of hip, knee"),
        ((*STRESS, "--change=hip/gains=-1"), "must be from 0"),
        ((*STRESS, "--change=delay=1"), "Valid: command_delay"),
        ((*STRESS, "--limit=speed=1"), "unknown metric"),
        ((*STRESS, "--fit=log.csv"), "not a calibration"),
    ],
)
def test_bad_input_is_refused_and_leaves_the_log_alone(rig, tool, undiagnosed, words, answer):
    before = rig.configure(policy=POLICY).log(record(1.5)).read_text()
    code, text = tool(*words)
    assert code == 2, text
    assert answer in text
    assert (rig.folder / "log.csv").read_text() == before
