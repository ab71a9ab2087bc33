# TEMPORARY {
from collections.abc import Mapping
from typing import Any

from gap_monitor.tools.fit.tables import Rows, by_quantity


def fitted_table(result: Mapping[str, Any]) -> Rows:
    """Those that are identifiable, or that the data moved only together with others."""
    several = bool(result["units"])
    rows = [
        [
            "parameter",
            "unit",
            "before",
            "fitted",
            "95% interval",
            *["spread"] * several,
            *result["units"],
            "",
        ]
    ]
    for own in result["parameters"]:
        if own["identifiable"] or own["value"] != own["before"]:
            cells = [own["name"], own["unit"], *(f"{own[key]:.3g}" for key in ("before", "value"))]
            cells.append(f"{own['low']:.3g} to {own['high']:.3g}")
            if several:
                cells += [
                    "-" if v is None else f"{v:.3g}"
                    for v in (own["spread"], *own["units"].values())
                ]
            rows.append([*cells, "" if own["identifiable"] else "not identifiable alone"])
    return rows


def unidentified(result: Mapping[str, Any]) -> list[str]:
    """Those that were left as they were."""
    rows = result["parameters"]
    return by_quantity(
        [p["name"] for p in rows if not p["identifiable"] and p["value"] == p["before"]]
    )


def error_table(result: Mapping[str, Any]) -> Rows:
    learned = any(own["after"] != own["physics"] for own in result["channels"].values())
    rows = [["channel", "unit", "before", "fitted", *["with residual"] * learned, "hold_rms"]]
    for name, own in result["channels"].items():
        residual = [f"{own['after']:.3g}" if own["after"] != own["physics"] else "-"] * learned
        rows.append(
            [
                name,
                own["unit"],
                f"{own['before']:.3g}",
                f"{own['physics']:.3g}",
                *residual,
                f"{own['hold_rms']:.3g}",
            ]
        )
    return rows


def error_title(result: Mapping[str, Any]) -> str:
    ahead = f"{1e3 * result['horizon']:.0f} ms ahead"
    return f"Rms error {ahead}, on {result['held_out']:.3g} s that were not fitted"


# }
