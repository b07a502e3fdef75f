"""Progress reporting: a callback takes the fraction done and a text, and may raise to cancel."""

from collections.abc import Callable
from typing import Self

type Progress = Callable[[float, str], None]


class CandidateMessage(str):
    """A progress text that also reports a candidate's best BIC so far. `label` is its variant."""

    label: str
    group_count: int
    bic: float

    def __new__(cls, text: str, label: str, group_count: int, bic: float) -> Self:
        message = super().__new__(cls, text)
        message.label, message.group_count, message.bic = label, group_count, bic
        return message


def ignore_progress(fraction: float, text: str) -> None:
    """The default `progress` callback."""


def scale_progress(progress: Progress, begin: float, end: float, label: str = "") -> Progress:
    """Return a callback that maps a subtask onto the interval from `begin` to `end` of `progress`.

    A non-empty `label` replaces the subtask's text, unless that is a `CandidateMessage`.
    """

    def report(fraction: float, text: str) -> None:
        keeps_text = not label or isinstance(text, CandidateMessage)
        progress(begin + fraction * (end - begin), text if keeps_text else label)

    return report
