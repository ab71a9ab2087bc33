"""A LeRobot dataset of the leg."""

import json

import numpy as np
import pyarrow
from pyarrow import parquet

from rigs.leg import record


def dataset(folder, version, names):
    """Two episodes at 50 Hz, in degrees, with the knee first and a gripper that is not watched."""
    tables = []
    for episode in range(2):
        rows = record(2, seed=episode, noise=0)[::2]
        columns = {
            "timestamp": rows[:, 0].astype(np.float32),
            "episode_index": [episode] * len(rows),
        }
        for key, first in (("observation.state", 1), ("action", 7)):
            columns[key] = [
                np.degrees([r[first + 1], r[first], 1]).astype(np.float32) for r in rows
            ]
        tables.append(pyarrow.table(columns))
    (folder / "data/chunk-000").mkdir(parents=True)
    (folder / "meta").mkdir()
    files = (
        {"file-000": pyarrow.concat_tables(tables)}
        if version == 3
        else dict(zip(("episode_000000", "episode_000001"), tables, strict=True))
    )
    for name, table in files.items():
        parquet.write_table(table, folder / f"data/chunk-000/{name}.parquet")
    features = {key: {"shape": [3], "names": names} for key in ("observation.state", "action")}
    features["observation.images.top"] = {
        "shape": [480, 640, 3],
        "names": ["height", "width", "channels"],
    }
    (folder / "meta/info.json").write_text(json.dumps({"fps": 50, "features": features}))
    return folder
