import re

import pytest
import yaml

import write_reference
from gap_monitor.alerts.rules import ALL_RULES, streams
from gap_monitor.monitor import builder
from gap_monitor.utils.errors import InputError
from rigs.leg import ROOT, record


def python_examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


@pytest.mark.parametrize("name", write_reference.pages())
def test_generated_pages_are_current(name):
    assert (ROOT / "docs" / name).read_text("utf-8") == write_reference.pages()[name], (
        "run make docs"
    )


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_python_example_runs(monkeypatch, capsys):
    code = python_examples("docs/usage.md")[0]
    monkeypatch.chdir(ROOT)
    exec(code, scope := {})
    assert len(code.splitlines()) <= 12
    assert abs(scope["result"]["residuals"]["waist/position"]) > 0.01
    assert "'gap': " in capsys.readouterr().out


def test_the_example_of_a_check_raises_and_clears_its_alert(rig, monkeypatch):
    check_code, rule_entry = python_examples("docs/architecture.md")[:2]
    exec(check_code, example := {})
    example["MAX_SPEED"] = 1.0  # The leg is slower than the example's robot.
    rules = eval(f"{{{rule_entry}}}", vars(streams).copy())
    monkeypatch.setitem(ALL_RULES, "overspeed", rules["overspeed"])
    build_checks = builder.build_checks

    def with_example(setup, *parts):
        return [*build_checks(setup, *parts), example["OverspeedCheck"](setup.robot.layout)]

    monkeypatch.setattr(builder, "build_checks", with_example)
    alerts = rig.replay(record(3, still=True))["alerts"]
    assert {(alert["cause"], alert["label"]) for alert in alerts} == {
        ("overspeed", "controller_limits")
    }
    assert all(alert["end"] is not None for alert in alerts)


def test_the_example_of_a_test_passes(rig):
    (code,) = python_examples("CONTRIBUTING.md")
    exec(code, example := {})
    example["test_a_push_on_the_knee_is_named"](rig)


def whole_config_of_the_guide():
    guide = (ROOT / "docs/guide.md").read_text()
    return yaml.safe_load(re.search(r"whole config:\s+```yaml\n(.*?)```", guide, re.DOTALL)[1])


def test_the_guides_wheeled_base_takes_its_turn_rate_from_the_gyro(rig):
    rig.settings = whole_config_of_the_guide()
    config = rig.configure().setup().config
    odometry, imu = config.state
    assert "base/angular_velocity" not in config.entries(odometry)
    assert list(config.entries(imu)) == ["base/angular_velocity"]


def test_a_gyro_that_the_odometry_hides_is_answered_with_what_to_set(rig):
    rig.settings = whole_config_of_the_guide()
    del rig.settings["state"][0]["fields"]
    with pytest.raises(InputError, match="imu .* already give .*base/angular_velocity.* null"):
        rig.configure().setup()
