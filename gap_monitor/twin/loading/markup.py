"""Reading the tags of a model file as leniently as MuJoCo does.

An XML parser cannot do this. MuJoCo loads files that are not well-formed, which expat refuses: with
``--`` in a comment, ``&`` or ``<`` in a name, no space between attributes, or a space after ``<``.
The limits in ``size_limits`` must hold for such files too. This reader also expands no entity and
builds no tree, so it takes little memory whatever it is given.
"""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

_COMMENT_OR_TAG = re.compile(
    r"""
    <!-- .*? (?: --> | \Z )
    | < (?P<slash> /? ) \s* (?P<name> [\w:]+ ) (?P<rest> (?: "[^"]*" | '[^']*' | [^<>"']+ )* )
    """,
    re.DOTALL | re.VERBOSE,
)
_ATTRIBUTE = re.compile(r"""\b(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")


class XmlTag(NamedTuple):
    name: str
    is_closing: bool  # As in </body>.
    rest: str  # The text between its name and its >.

    @property
    def is_self_closing(self) -> bool:
        return self.rest.endswith("/")

    def attributes(self) -> dict[str, str]:
        return {
            key: html.unescape(double_quoted or single_quoted)
            for key, double_quoted, single_quoted in _ATTRIBUTE.findall(self.rest)
        }


def read_tags(text: str) -> Iterator[XmlTag]:
    """The opening and closing tags outside comments, in order."""
    for match in _COMMENT_OR_TAG.finditer(text):
        if match["name"]:
            yield XmlTag(match["name"], bool(match["slash"]), match["rest"])
