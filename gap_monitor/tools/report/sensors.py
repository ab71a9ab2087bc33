"""A range sensor's or a camera's summary, from the JSON of ``replay``, as a table."""

from gap_monitor.tools.report.wording import TitledTable
from gap_monitor.utils.json_types import JsonObject


def sensor_figures(topic: str, summary: JsonObject) -> TitledTable:
    title = f"{topic}, over {summary['looks']} looks"
    if "against" in summary:  # Only a range sensor is compared with anything.
        rows = [["", "rays", "dropout", "bias, mm", "noise, mm"]]
        rows += [_ray_bin_row(ray_bin, "m") for ray_bin in summary["by_range"]]
        rows += [_ray_bin_row(ray_bin, "degrees") for ray_bin in summary["by_sector"]]
        return TitledTable(f"{title}, against the {summary['against']}", rows)

    levels = ("low", "mean", "high")
    rows = [["", *levels]]
    for name, statistic in summary.items():
        if isinstance(statistic, dict):
            rows.append([name, *(f"{statistic[level]:.3g}" for level in levels)])
    return TitledTable(f"{title}, as shares of white", rows)


def _ray_bin_row(ray_bin: JsonObject, unit: str) -> list[str]:
    """The table row of one bin of rays, with a dash for a figure that it has too few rays for."""
    return [
        f"{ray_bin['from']:g} to {ray_bin['to']:g} {unit}",
        str(ray_bin["rays"]),
        f"{ray_bin['dropout']:.1%}" if "dropout" in ray_bin else "-",
        f"{1e3 * ray_bin['bias']:.1f}" if "bias" in ray_bin else "-",
        f"{1e3 * ray_bin['noise']:.1f}" if "noise" in ray_bin else "-",
    ]
