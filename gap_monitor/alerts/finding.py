"""What a check reports."""

from typing import NamedTuple


class Finding(NamedTuple):
    """A problem that a check sees on this tick.

    A check reports the finding on every tick while the problem lasts. The alert manager decides,
    from the finding's rule, whether and when to raise or clear an alert.
    """

    rule: str  # A key of ``rules.ALL_RULES``.
    where: str  # A name from the model, ``base``, a topic or ``monitor``.
    text: str  # One sentence with no full stop; the rule's remedy follows it in the alert.
    estimate: float | None = None  # The problem's size, in ``unit``.
    unit: str = ""
    explained: float | None = None  # The share of the error, 0 to 1, that the cause explains.
    rivals: tuple[str, ...] = ()  # Other causes that fit equally well.
    low: float | None = None  # ``low`` and ``high`` are the ends of the estimate's interval.
    high: float | None = None
    expected: bool = False  # Trained for, accepted or in the baseline: its alert is ``info``.
