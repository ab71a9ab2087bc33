"""``export``."""

import json

import numpy as np
from pyarrow import parquet

from rigs.leg import POLICY, column, record


def test_transitions_are_aligned_and_the_push_is_hard(rig, tool, undiagnosed, capsys):
    rows, baseline = record(4, push=(2, 2.5, 2.0)), rig.configure(policy=POLICY).baseline()
    words = (
        "export",
        "leg.yaml",
        rig.log(rows),
        "-o",
        "out.parquet",
        "--allow-code",
        "--baseline",
        baseline,
        "--json",
    )
    capsys.readouterr()
    tool(*words)
    _, result = tool(*words)
    table = parquet.read_table(rig.folder / "out.parquet")
    own = {name: np.array(values) for name, values in table.to_pydict().items()}
    names = json.loads(table.schema.metadata[b"gap_monitor"])["names"]
    knee, at = names["state"].index("knee/velocity"), np.round(own["time"] * 100).astype(int)
    assert result["rows"] == len(at) > 190
    np.testing.assert_allclose(own["state"][:, knee], rows[at, column("v_knee")], atol=1e-5)
    np.testing.assert_allclose(own["next"][:, knee], rows[at + 4, column("v_knee")], atol=1e-5)
    np.testing.assert_allclose(own["action"][:, 1], rows[at, column("u_knee")], atol=1e-5)
    position, error, last = own["observation"][5:].reshape(-1, 3, 2).transpose(1, 0, 2)
    np.testing.assert_allclose(
        0.3 * last + 0.7 * (position + 0.5 * np.tanh(error)), own["action"][5:], atol=1e-3
    )
    quiet, pushed = own["time"] < 1.4, (own["time"] > 2.1) & (own["time"] < 2.4)
    assert np.abs(own["next"] - own["predicted"])[quiet, knee].max() < 0.05
    assert (own["hard"][pushed].all(), own["hard"][quiet].any()) == (True, False)
    assert (set(own["label"][quiet]), set(own["cause"][pushed])) == ({"none"}, {"unknown"})
