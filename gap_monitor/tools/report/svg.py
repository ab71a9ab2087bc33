"""A matplotlib figure that is saved as SVG to stand inside a page."""

import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from gap_monitor.tools.report.theme import LIGHT_COLOURS
from gap_monitor.utils.errors import printable

#: An SVG's user unit is matplotlib's point, and is shown as one pixel.
_POINTS_PER_INCH = 72
#: Turns off matplotlib's SVG metadata, so that a file has no date and no links.
_NO_METADATA = {"Creator": None, "Date": None, "Format": None, "Type": None}
_COLOUR_VARIABLES = {colour: f"var(--{name})" for name, colour in LIGHT_COLOURS.items()}
_COLOUR = re.compile("|".join(_COLOUR_VARIABLES))
_BEYOND_TWO_DECIMALS = re.compile(r"(?<=\.\d\d)\d+")


class PlotBox(NamedTuple):
    """A figure's size, and the room around its axes, in pixels."""

    width: int
    height: int
    left: int
    right: int
    top: int
    bottom: int

    @property
    def axes_width(self) -> int:
        return self.width - self.left - self.right

    @property
    def axes_height(self) -> int:
        return self.height - self.top - self.bottom


def drawable(text: str) -> str:
    """``text`` on one line, and without the control characters that XML cannot hold."""
    return printable(" ".join(text.split()))


class SvgCanvas:
    """A figure whose axes are reused for many plots, since making axes costs more than drawing."""

    def __init__(self, name: str, box: PlotBox) -> None:
        self._name = name
        self._box = box
        self._plots = 0
        size = (box.width / _POINTS_PER_INCH, box.height / _POINTS_PER_INCH)
        figure = Figure(size, dpi=_POINTS_PER_INCH, frameon=False)
        self._canvas = FigureCanvasSVG(figure)
        corner = (box.left / box.width, box.bottom / box.height)
        extent = (box.axes_width / box.width, box.axes_height / box.height)
        self.axes = figure.add_axes((*corner, *extent), frameon=False)
        # With a fixed place for the labels, matplotlib does not measure every tick to find one.
        self.axes.xaxis.set_label_coords(0.5, -21 / box.axes_height)
        self.axes.yaxis.set_label_coords(-(box.left - 16) / box.axes_width, 0.5)

    def take_svg(self, label: str, tooltips: Mapping[str, Sequence[str]]) -> Markup:
        """Return what has been drawn as SVG, and clear the axes for the next plot.

        ``label`` is for screen readers. ``tooltips`` maps an artist's ``gid`` to a text for each of
        its marks, in drawing order. That ``gid`` becomes the marks' CSS class.
        """
        self._plots += 1
        file = io.StringIO()
        # The salt makes ids the same on every run, and different in each plot of a page.
        with rc_context({"svg.hashsalt": f"{self._name}-{self._plots}"}):
            self._canvas.print_svg(file, metadata=_NO_METADATA)
        axes = self.axes
        for artist in (*axes.lines, *axes.patches, *axes.collections, *axes.texts):
            artist.remove()

        root = ElementTree.fromstring(file.getvalue())
        for element in root.iter():
            _adapt_to_page(element)
        _label_marks(root, tooltips)
        root.attrib = {
            "viewBox": root.attrib["viewBox"],
            "width": str(self._box.width),
            "role": "img",
            "aria-label": drawable(label),
            "tabindex": "0",
            "data-axes": json.dumps(self._axes_for_zoom()),
        }
        return Markup(ElementTree.tostring(root, encoding="unicode"))

    def _axes_for_zoom(self) -> dict[str, object]:
        """What ``templates/zoom.js`` needs: the axes' ends, in pixels and as values."""
        box = self._box
        return {
            "kind": self._name,
            "x": {"pixels": [box.left, box.width - box.right], "values": self.axes.get_xlim()},
            "y": {"pixels": [box.height - box.bottom, box.top], "values": self.axes.get_ylim()},
        }


def _adapt_to_page(element: ElementTree.Element) -> None:
    """Adapt an SVG element for use inside HTML.

    Namespaces are dropped, since HTML has none. Colours become CSS variables, so that the plot
    follows the page's dark mode.
    """
    element.tag = element.tag.rpartition("}")[2]
    element.attrib = {name.rpartition("}")[2]: value for name, value in element.items()}
    if style := element.get("style"):
        element.set("style", _COLOUR.sub(lambda match: _COLOUR_VARIABLES[match[0]], style))
    if path := element.get("d"):  # This is enough for a deep zoom, and halves a page's size.
        element.set("d", _BEYOND_TWO_DECIMALS.sub("", path))


def _label_marks(root: ElementTree.Element, tooltips: Mapping[str, Sequence[str]]) -> None:
    """Adds tooltips and classes, and drops the groups' ids, which every plot would repeat."""
    remaining = {gid: iter(texts) for gid, texts in tooltips.items()}
    for group in list(root.iter("g")):
        gid = group.attrib.pop("id", "")
        if gid.startswith(("xtick", "ytick")):
            group.set("class", gid.partition("_")[0])
        elif gid.startswith("matplotlib.axis"):
            group.set("class", "axis")
        if gid in remaining:
            for mark, text in zip(_marks_in(group), remaining[gid], strict=False):
                mark.set("class", gid)
                ElementTree.SubElement(mark, "title").text = drawable(text)


def _marks_in(group: ElementTree.Element) -> Iterator[ElementTree.Element]:
    """The drawn elements of a group. A path with an id only defines a marker, and is skipped."""
    for element in list(group.iter()):
        if element.tag in ("use", "path", "text") and "id" not in element.attrib:
            yield element
