"""``fit -o`` loses nothing, and never leaves a mix of two fits."""

import shutil

import pytest

from gap_monitor.cli.main import INTERRUPTED
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.fit import fit, folder
from rigs.leg import POLICY, ROOT, record

STORED = ROOT / "test/fixtures/v1/fit"
OPTIONS = ("-o", "fit", "--jobs=1", "--no-residual", "--only", "lower/mass", "--allow-code")


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    monkeypatch.setattr(folder, "write_fit_page", lambda path, *_: path.write_text("page"))


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "calibration",
    ['{"camera": 1}', (STORED / "calibration.json").read_text()],
    ids=["foreign", "copied"],
)
@pytest.mark.parametrize("name", ["config.yaml", "model.xml", "randomize.py", "units/notes.txt"])
def test_a_folder_that_is_not_a_fit_is_refused_before_the_work(
    rig, tool, monkeypatch, calibration, name
):
    out = rig.folder / "fit"
    (out / name).parent.mkdir(parents=True)
    (out / name).write_text("mine")
    (out / "calibration.json").write_text(calibration)
    before = contents(out)
    monkeypatch.delattr(fit, "read_datasets")
    code, text = tool("fit", "leg.yaml", rig.log(record(4)), *OPTIONS)
    assert (code, "is not from a fit" in text, contents(out)) == (2, True, before)


def test_an_earlier_fit_stays_restorable_with_its_edits(rig, tool):
    out = rig.folder / "fit"
    rig.configure(policy=POLICY)
    a, b = (rig.log(record(4, mass=mass), f"{mass}.csv") for mass in (1, 1.4))
    assert tool("fit", "leg.yaml", "--unit", "a", a, "--unit", "b", b, *OPTIONS)[0] == 0
    assert Setup.load(out / "units/b/config.yaml", allow_code=True).policy
    with (out / "config.yaml").open("a") as config:
        config.write("grippers: [knee]\n")
    (out / "config.yaml").chmod(0o600)
    first = contents(out)
    (out / "notes.txt").write_text("mine")

    _, text = tool("fit", "leg.yaml", a, *OPTIONS)
    assert "is now in" in text
    assert contents(out / "earlier.~1~") == first
    assert not (out / "units").exists()
    assert (out / "notes.txt").read_text() == "mine"
    assert (out / "config.yaml").stat().st_mode & 0o777 == 0o600
    assert Setup.load(out / "config.yaml", allow_code=True).policy


def test_an_interrupt_leaves_the_stored_fit_as_it_was(rig, tool, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    out = shutil.copytree(STORED, rig.folder / "fit")
    monkeypatch.setattr(fit, "evaluate", interrupt)  # The model and the config are written by then.
    code, text = tool("fit", "leg.yaml", rig.log(record(4)), *OPTIONS)
    assert code == INTERRUPTED, text
    assert contents(out) == contents(STORED)
