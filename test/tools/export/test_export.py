"""``export``."""

import json

import numpy as np
from pyarrow import parquet

from rigs.leg import POLICY, column, record


def test_transitions_are_aligned_and_the_push_is_hard(rig, tool, undiagnosed, capsys):
    rows = record(4, push=(2, 2.5, 2.0))
    baseline = rig.configure(policy=POLICY).baseline()
    options = "--allow-code", "--baseline", baseline, "--json"
    words = "export", "leg.yaml", rig.log(rows), "-o", "out.parquet", *options
    capsys.readouterr()
    tool(*words)
    _, result = tool(*words)
    table = parquet.read_table(rig.folder / "out.parquet")
    columns = {name: np.array(values) for name, values in table.to_pydict().items()}
    names = json.loads(table.schema.metadata[b"gap_monitor"])["names"]
    knee = names["state"].index("knee/velocity")
    at = np.round(columns["time"] * 100).astype(int)
    assert result["rows"] == len(at) > 190
    np.testing.assert_allclose(columns["state"][:, knee], rows[at, column("v_knee")], atol=1e-5)
    np.testing.assert_allclose(columns["next"][:, knee], rows[at + 4, column("v_knee")], atol=1e-5)
    np.testing.assert_allclose(columns["action"][:, 1], rows[at, column("u_knee")], atol=1e-5)
    position, error, last = columns["observation"][5:].reshape(-1, 3, 2).transpose(1, 0, 2)
    np.testing.assert_allclose(
        0.3 * last + 0.7 * (position + 0.5 * np.tanh(error)), columns["action"][5:], atol=1e-3
    )
    quiet = columns["time"] < 1.4
    pushed = (columns["time"] > 2.1) & (columns["time"] < 2.4)
    assert np.abs(columns["next"] - columns["predicted"])[quiet, knee].max() < 0.05
    assert (columns["hard"][pushed].all(), columns["hard"][quiet].any()) == (True, False)
    assert (set(columns["label"][quiet]), set(columns["cause"][pushed])) == ({"none"}, {"unknown"})
