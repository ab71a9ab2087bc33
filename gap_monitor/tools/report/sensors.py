"""What is known of a range sensor or a camera, as a table."""

from typing import Any


def sensor_figures(topic: str, summary: dict[str, Any]) -> tuple[str, list[list[str]]]:
    """A title, and rows under a header."""
    title = f"{topic}, over {summary['looks']} looks"
    if "against" not in summary:
        spans = [(name, own) for name, own in summary.items() if isinstance(own, dict)]
        rows = [[name, *(f"{value:.3g}" for value in own.values())] for name, own in spans]
        return f"{title}, as shares of white", [["", "low", "mean", "high"], *rows]
    rows = [["", "rays", "dropout", "bias, mm", "noise, mm"]]
    for key, unit in (("by_range", "m"), ("by_sector", "degrees")):
        for own in summary[key]:
            sizes = [f"{1e3 * own[name]:.1f}" if name in own else "-" for name in ("bias", "noise")]
            dropout = f"{own['dropout']:.1%}" if "dropout" in own else "-"
            span = f"{own['from']:g} to {own['to']:g} {unit}"
            rows.append([span, str(own["rays"]), dropout, *sizes])
    return f"{title}, against the {summary['against']}", rows
