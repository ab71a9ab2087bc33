"""Writing a page from its template: one HTML file, which has no script and loads nothing."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gap_monitor.tools.report.theme import DARK_COLOURS, LIGHT_COLOURS
from gap_monitor.utils.files import write_atomically
from gap_monitor.version import __version__


def write_html(path: Path, template: str, **values: object) -> None:
    """Render ``template``, a file in ``templates/``, to ``path``. All but ``Markup`` is escaped."""
    write_atomically(path, _environment().get_template(template).render(values))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(
        light_colours=LIGHT_COLOURS, dark_colours=DARK_COLOURS, version=__version__
    )
    return environment
