"""Writing a page from its template: one HTML file, which loads nothing."""

import base64
import hashlib
import re
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from gap_monitor.tools.report.theme import DARK_COLOURS, LIGHT_COLOURS
from gap_monitor.utils.file_kinds import FileKind, head_of
from gap_monitor.utils.output import OutputFile
from gap_monitor.version import __version__

_TEMPLATES = Path(__file__).with_name("templates")
#: Matches the start of every page of every release, up to its title.
_PAGE_START = re.compile(
    rb'<!DOCTYPE html>\s*<html lang="en">\s*<head>\s*<meta charset="utf-8">\s*'
    rb'<meta http-equiv="Content-Security-Policy" [^>]*>\s*<meta [^>]*>\s*<title>([^<]*)</title>'
)


def page_kind(noun: str, title: str) -> FileKind:
    """The kind of file that is one of gap_monitor's pages, with this title."""

    def recognizes(path: Path) -> bool:
        start = _PAGE_START.match(head_of(path))
        return start is not None and start[1] == title.encode()

    return FileKind(noun, recognizes)


#: The page of ``report --html`` and ``replay --out``.
PAGE_KIND = page_kind("report page", "Sim-to-real gap")
_KINDS_BY_TEMPLATE = {
    "report.html": PAGE_KIND,
    "fit.html": page_kind("fit's page", "Calibration"),
    "retrain.html": page_kind("retraining's page", "Retraining"),
}


def write_html(path: Path, template: str, **values: object) -> None:
    """Render ``template``, a file in ``templates/``, to ``path``. All but ``Markup`` is escaped."""
    text = _environment().get_template(template).render(values)
    OutputFile(path, _KINDS_BY_TEMPLATE[template]).write_text(text)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    script = (_TEMPLATES / "zoom.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals.update(script=Markup(script), script_hash=Markup(f"sha256-{digest}"))
    environment.globals.update(
        light_colours=LIGHT_COLOURS, dark_colours=DARK_COLOURS, version=__version__
    )
    return environment
