"""Tables with a row for each agent and time."""

import numpy as np
import pytest

from gap_monitor.utils.errors import InputError
from rigs import yard


@pytest.fixture
def run(tmp_path):
    return yard.record(tmp_path / "run", 6, yard.crossing(), yard.model_with())


def read(run, *overrides):
    """The time and the position of each agent in the frames, sorted; and the log's notes."""
    log = yard.log_of(yard.setup_in(run.parent, *overrides), run)
    sightings = [sighting for frame in log.frames() for sighting in frame.agents]
    return sorted((s.time / 1e9, x, y) for s in sightings for x, y, _ in s.rows), log.notes


def rewrite(run, change):
    header, *rows = (run / "agents.csv").read_text().splitlines()
    (run / "agents.csv").write_text("\n".join(change(header, rows)))


CHANGES = {
    "as it is": lambda header, rows: [header, *rows],
    "by id": lambda header, rows: [header, *sorted(rows, key=lambda row: row.split(",")[1])],
    "twice": lambda header, rows: [header, *rows, *rows],
    "titled": lambda header, rows: ["Tracks of Monday", "", header.upper(), *rows, "", ",,,,"],
    "semicolons": lambda *lines: [
        line.replace(",", ";").replace(".", ",") for line in (lines[0], *lines[1])
    ],
}


@pytest.mark.parametrize("change", CHANGES)
def test_every_row_reaches_a_frame_however_the_table_was_saved(run, change):
    expected = np.loadtxt(run / "agents.csv", delimiter=",", skiprows=1, usecols=(0, 3, 4))
    rewrite(run, CHANGES[change])
    assert np.array(read(run)[0]) == pytest.approx(np.array(sorted(expected.tolist())))


def test_rows_of_an_unknown_class_are_left_out_with_a_note_until_it_is_named(run):
    whole = read(run)[0]
    rewrite(run, lambda header, rows: [header, *(r.replace("1,ped", "1,Old ped") for r in rows)])
    rows, notes = read(run)
    assert len(whole) - len(rows) == 60
    assert "left out the rows of 'Old pedestrian'" in notes[0]
    assert read(run, "agents.classes={old pedestrian: person}") == (whole, [])


@pytest.mark.parametrize(
    ("header", "message"),
    [("time,id,class,x [mm],y [mm]", "give agents.table.scale"), ("time,id,class,u,y", "'x'")],
)
def test_a_column_that_is_missing_or_in_another_unit_is_named(run, header, message):
    rewrite(run, lambda _, rows: [header, *rows])
    with pytest.raises(InputError, match=message):
        read(run)
