"""The page's plots, as inline SVG."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike

from gap_monitor.tools.report.markup import tag
from gap_monitor.tools.report.wording import case_name, has_policies

MOST_BARS, MOST_POINTS, MOST_MARKS = 12, 1000, 200


class Mark(NamedTuple):
    """An alert or an episode on a time line."""

    start: float
    end: float
    text: str


class _Axis:
    """Maps a range that holds the values onto pixels."""

    def __init__(self, values: ArrayLike, first: float, last: float, margin: float = 0.06) -> None:
        numbers = np.asarray(values, float)
        low, high = float(np.nanmin(numbers)), float(np.nanmax(numbers))
        span = high - low if high - low > 1e-9 * abs(high) + 1e-12 else abs(high) or 1.0
        self.low, self.high = (low + high) / 2 + np.array([-1, 1]) * (0.5 + margin) * span
        self.first, self.last = float(first), float(last)

    def __call__(self, value: float) -> float:
        share = min(max((value - self.low) / (self.high - self.low), 0.0), 1.0)
        return float(self.first + share * (self.last - self.first))

    def ticks(self) -> Iterator[tuple[float, str]]:
        rough = (self.high - self.low) / max(5, min(10, abs(self.last - self.first) // 55))
        step = min(
            s for k in (1, 2, 5, 10) if (s := k * 10 ** math.floor(math.log10(rough))) >= rough
        )
        for i in range(math.ceil(self.low / step), math.floor(self.high / step) + 1):
            yield self(i * step), f"{i * step:.5g}"


def _grid(x: _Axis, y: _Axis, across: str, up: str | None) -> Iterator[Element]:
    for at, text in x.ticks():
        yield tag("line", x1=at, x2=at, y1=y.first, y2=y.last, class_="grid")
        yield tag("text", text, x=at, y=y.first + 14, text_anchor="middle")
    yield tag("text", across, x=(x.first + x.last) / 2, y=y.first + 30, text_anchor="middle")
    for at, text in y.ticks() if up is not None else ():
        yield tag("line", x1=x.first, x2=x.last, y1=at, y2=at, class_="grid")
        yield tag("text", text, x=x.first - 5, y=at + 4, text_anchor="end")
    yield tag("text", up, x=4, y=12)


def _svg(width: int, height: int, label: str, *parts: Any) -> Element:
    return tag(
        "svg", *parts, viewBox=f"0 0 {width} {height}", width=width, role="img", aria_label=label
    )


def _style(case: dict[str, Any]) -> str:
    return "priority" if case["priority"] else "plain"


def real_against_sim(metric: dict[str, Any]) -> Element:
    cases, several = metric["cases"][:MOST_POINTS], has_policies(metric)
    values = [case[side] for case in cases for side in ("sim", "real")]
    x, y = _Axis(values, 62, 330), _Axis(values, 262, 22)
    diagonal = tag("line", x1=x.first, x2=x.last, y1=y.first, y2=y.last, class_="zero")
    points = [
        tag(
            "circle",
            tag("title", case_name(c, several)),
            cx=x(c["sim"]),
            cy=y(c["real"]),
            r=4.5,
            class_=_style(c),
        )
        for c in reversed(cases)
    ]
    return _svg(350, 300, "Real against sim", _grid(x, y, "sim", "real"), diagonal, points)


def gap_bars(metric: dict[str, Any], limit: float) -> Element:
    """``limit`` is the size from which a gap has priority."""
    cases, several = metric["cases"][:MOST_BARS], has_policies(metric)
    ends = [case[key] for case in cases for key in ("gap", "low", "high") if case[key] is not None]
    x, y = _Axis([0, *ends], 200, 640), _Axis([0, 1], 262, 22)
    parts, pitch = [], min(32.0, 240 / len(cases))
    for i, case in enumerate(cases):
        middle, name = 22 + pitch * (i + 0.5), case_name(case, several)
        left, right = sorted((x(0), x(case["gap"])))
        short = name if len(name) <= 28 else f"{name[:12]}…{name[-15:]}"
        parts += [
            tag("text", short, tag("title", name), x=194, y=middle + 4, text_anchor="end"),
            tag(
                "rect",
                x=left,
                width=right - left,
                y=middle - 0.32 * pitch,
                height=0.64 * pitch,
                class_=_style(case),
            ),
        ]
        if case["low"] is not None:
            parts.append(
                tag(
                    "line",
                    x1=x(case["low"]),
                    x2=x(case["high"]),
                    y1=middle,
                    y2=middle,
                    class_="reach",
                )
            )
    for at in (own for own in (-limit, limit) if own and x.low < own < x.high):
        parts.append(tag("line", x1=x(at), x2=x(at), y1=22, y2=262, class_="zero"))
        parts.append(tag("text", "priority", x=x(at), y=16, text_anchor="middle"))
    return _svg(660, 300, "Largest gaps", _grid(x, y, "gap: real minus sim", None), parts)


def time_line(
    title: str,
    times: ArrayLike,
    real: ArrayLike,
    sim: ArrayLike,
    alerts: Sequence[Mark],
    names: tuple[str, str] = ("real", "twin"),
) -> Element:
    """NaN breaks a line."""
    moments = [*np.ravel(times), *(mark.start for mark in alerts)]
    x, y = _Axis(moments, 62, 1000, 0.005), _Axis(np.array([real, sim]), 140, 36)
    parts, free = [], -math.inf
    for mark in alerts[:MOST_MARKS]:
        left, width = x(mark.start), max(2.0, x(mark.end) - x(mark.start))
        parts.append(
            tag(
                "rect",
                tag("title", mark.text),
                x=left,
                width=width,
                y=22,
                height=118,
                class_="alert",
            )
        )
        if left > free:
            parts.append(
                tag(
                    "text",
                    mark.text,
                    x=min(left + 3, 1010 - 6.5 * len(mark.text)),
                    y=33,
                    class_="cause",
                )
            )
            free = left + 6.5 * len(mark.text) + 6
    for style, values in (("real", real), ("sim", sim)):
        steps, lifted = [], True
        for time, value in zip(np.ravel(times).tolist(), np.ravel(values).tolist(), strict=True):
            if not math.isnan(value):
                steps.append(f"{'M' if lifted else 'L'}{x(time):.1f} {y(value):.1f}")
            lifted = math.isnan(value)
        parts.append(tag("path", d="".join(steps), class_=style))
    legend = [
        tag("text", text, x=at, y=12, class_=f"key-{style}")
        for text, at, style in ((f"━ {names[0]}", 880, "real"), (f"╍ {names[1]}", 945, "sim"))
    ]
    return _svg(1020, 175, title, _grid(x, y, "s", title), parts, legend)
