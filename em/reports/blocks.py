"""The pieces that every description of an analysis is made of. All their text is plain text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from em.engine.progress import Progress

DEFAULT_CHART_HEIGHT = 360


@dataclass(frozen=True)
class TextBlock:
    text: str
    small: bool = False


@dataclass(frozen=True, eq=False)
class TableBlock:
    """A table at full precision. Rounding is left to the renderer.

    Attributes:
        spread: For each row, the size of a difference that its figures must show.
        percent: The columns that hold shares.
        by_group: Whether each row is a group, to be marked with its colour.
        errors: The columns that are shown to two digits however small.
        column_spread: As `spread`, for the named columns.
        shading: For the named columns, how high (up to 1) or low (down to −1) each cell is.
        is_copyable: Whether the table gets a button that copies it.
    """

    title: str
    frame: pd.DataFrame
    note: str = ""
    spread: np.ndarray | None = None
    percent: tuple[str, ...] = ()
    by_group: bool = False
    errors: tuple[str, ...] = ()
    column_spread: Mapping[str, float] = field(default_factory=dict)
    shading: Mapping[str, np.ndarray] = field(default_factory=dict)
    is_copyable: bool = False


@dataclass(frozen=True, eq=False)
class ChartBlock:
    """A Plotly figure as a dict. `name` is its file name."""

    title: str
    name: str
    figure: dict[str, Any]
    note: str = ""

    @property
    def height(self) -> int:
        return int(self.figure["layout"].get("height", DEFAULT_CHART_HEIGHT))


@dataclass(frozen=True)
class CollapsibleBlock:
    """Detail that is hidden until it is expanded."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class DiagnosticResult:
    """A check in one `line`, which expands to its `figures` and to the `limits` of what it shows.

    `passed` is True for reassurance, False for a caution and None for a plain finding.
    """

    passed: bool | None
    line: str
    figures: Sequence[Block]
    limits: str

    @property
    def blocks(self) -> list[Block]:
        return [*self.figures, TextBlock(f"What this does not show: {self.limits}", small=True)]


type Block = TextBlock | TableBlock | ChartBlock | CollapsibleBlock | DiagnosticResult


def flatten_blocks(blocks: Sequence[Block]) -> Iterator[Block]:
    """Yield every block in reading order, nested ones included."""
    for block in blocks:
        yield block
        if isinstance(block, CollapsibleBlock | DiagnosticResult):
            yield from flatten_blocks(block.blocks)


class SlowCheck(NamedTuple):
    """Decorates a check of an analysis that also takes a progress callback."""

    run: Callable[[Any, Progress], DiagnosticResult | None]
