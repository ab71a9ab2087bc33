"""Episode records, made up for the report."""

import json

HOSTILE = ["<script>alert(1)</script>", "=1+1", "../x", "#1", "'=2", 'a,"b"']


def line(case, sim, real, metric="success", **more):
    metrics = {metric: {"sim": sim, "real": real, "better": "more"}}
    return json.dumps({"case_id": case, "metrics": metrics, **more}) + "\n"
