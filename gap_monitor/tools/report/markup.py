"""HTML as a tree, so that text can only ever be text."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

Child = Element | str | None


def tag(name: str, /, *children: Child | Iterable[Child], **attributes: object) -> Element:
    """In an attribute's name, ``_`` stands for ``-``, and is dropped at the end."""
    named = {key.rstrip("_").replace("_", "-"): _text(value) for key, value in attributes.items()}
    element = Element(name, named)
    for given in children:
        for child in [given] if given is None or isinstance(given, Element | str) else given:
            if isinstance(child, Element):
                element.append(child)
            elif child and len(element):
                element[-1].tail = (element[-1].tail or "") + child
            elif child:
                element.text = (element.text or "") + child
    return element


def _text(value: object) -> str:
    return f"{value:.1f}" if isinstance(value, float) else str(value)
