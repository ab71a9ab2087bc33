"""What programs were written against must stay."""

from rigs import surface


def test_nothing_public_has_gone_or_changed():
    assert sorted(surface.pinned() - surface.current()) == []


def test_all_that_is_public_is_pinned():
    assert sorted(surface.current() - surface.pinned()) == [], "if it is meant to stay: make pin"
