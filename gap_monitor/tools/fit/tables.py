"""A fit's result as rows of text, for the terminal and for its page. The first row is the head."""

from collections.abc import Sequence

from gap_monitor.tools.fit.result import FitResult
from gap_monitor.tools.fit.sensor_models import RangeSensorModel, SensorModels
from gap_monitor.tools.fit.sensor_survey import FLAW_UNITS

#: The most names that ``short_list`` spells out, so that they fit on a line.
MAX_LISTED = 8

Rows = list[list[str]]


def parameter_table(result: FitResult) -> Rows:
    """The table of the fitted parameters, with each unit's value if there are several units."""
    head = ["parameter", "unit", "before", "fitted", "95% interval"]
    if result.units:
        head += ["spread", *result.units]
    rows = [[*head, ""]]
    for parameter in result.parameters:
        if not parameter.is_fitted:
            continue
        row = [parameter.name, parameter.unit, _figure(parameter.before), _figure(parameter.value)]
        row.append(f"{_figure(parameter.low)} to {_figure(parameter.high)}")
        if result.units:
            row.append(_figure(parameter.unit_sigma))
            row += [_figure(unit.value) for unit in parameter.by_unit.values()]
        row.append("" if parameter.identifiable else "not identifiable alone")
        rows.append(row)
    return rows


def unidentified_lines(result: FitResult) -> list[str]:
    """Lines that name the parameters which the fit left unchanged, one line for each quantity."""
    names = [parameter.name for parameter in result.parameters if not parameter.is_fitted]
    return by_quantity(names)


def error_title(result: FitResult) -> str:
    ahead = f"{1e3 * result.horizon:.0f} ms ahead"
    return f"Rms error {ahead}, on {result.held_out:.3g} s that were not fitted"


def error_table(result: FitResult) -> Rows:
    has_residual = any(errors.after != errors.physics for errors in result.channels.values())
    head = ["channel", "unit", "before", "fitted"]
    if has_residual:
        head.append("with residual")
    rows = [[*head, "hold_rms"]]
    for name, errors in result.channels.items():
        row = [name, errors.unit, _figure(errors.before), _figure(errors.physics)]
        if has_residual:
            row.append(_figure(errors.after if errors.after != errors.physics else None))
        rows.append([*row, _figure(errors.hold_rms)])
    return rows


def sensor_table(sensors: SensorModels) -> Rows:
    rows = [["sensor", "quantity", "mean", "course"]]
    for topic, model in sensors.by_topic.items():
        if isinstance(model, RangeSensorModel):
            for name, flaw in model.flaws.items():
                course = f"{flaw.at_zero:.2g} {flaw.per_metre:+.2g} for each m of range"
                rows.append([topic, name, f"{flaw.mean:.2g} {FLAW_UNITS[name]}".strip(), course])
        else:
            for name, span in model.measures.items():
                course = f"{span.low:.2g} to {span.high:.2g} of white"
                rows.append([topic, name, f"{span.mean:.2g}", course])
    return rows


def by_quantity(names: Sequence[str]) -> list[str]:
    """Group parameter names into a line for each quantity, such as ``kp: hip, knee``."""
    parts: dict[str, list[str]] = {}
    for name in names:
        part, _, quantity = name.rpartition("/")
        parts.setdefault(quantity, []).append(part)
    return [f"{quantity}: {short_list(parts[quantity])}".removesuffix(": ") for quantity in parts]


def short_list(names: Sequence[str]) -> str:
    listed = ", ".join(names[:MAX_LISTED])
    if len(names) > MAX_LISTED:
        return f"{listed} and {len(names) - MAX_LISTED} more"
    return listed


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3g}"
