"""An animation as plain data: panels of marks, and a caption for each frame.

Coordinates are in the data's units. An array of shape (points,) holds still; one of shape
(frames, points) moves, and the player tweens it. A colour is a hex string or `FOREGROUND`, the
page's text colour. All text is literal.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from PIL.Image import Image

from em.figures.style import get_palette

FOREGROUND = "ink"
PHASES = {"E": "E-step", "M": "M-step", "jump": "Jump", "move": "Split and merge"}
MIN_CAPTION_SECONDS = 0.45  # A caption shown for less would only flicker

# Left, top, right and bottom, as shares of the stage. A phone stacks the boxes in order instead.
type Box = tuple[float, float, float, float]
type StartValues = dict[str, list]


@dataclass(frozen=True)
class Line:
    """A line, broken at each NaN. With `fill`, an opacity, each piece is closed and shaded."""

    x: ArrayLike
    y: ArrayLike
    colour: str = FOREGROUND
    width: float = 2
    dash: str = "solid"
    fill: float = 0
    truth: bool = False  # shown only while the Truth switch is on
    transient: bool = False  # hidden on the last frame


@dataclass(frozen=True)
class Dots:
    """A few prominent markers. A symbol ending in "-open" is an outline."""

    x: ArrayLike
    y: ArrayLike
    colour: str = FOREGROUND
    symbol: str = "circle"
    size: float = 9
    truth: bool = False


@dataclass(frozen=True)
class Labels:
    """Text at points: one string per point, or one such list per frame."""

    x: ArrayLike
    y: ArrayLike
    text: Sequence[str] | Sequence[Sequence[str]]
    colour: str = FOREGROUND
    position: str = "middle center"
    wide_only: bool = False  # hidden on a phone, where the texts would overlap


@dataclass(frozen=True)
class ScatterLayer:
    """Up to thousands of rows, painted on a canvas because SVG is too slow for them.

    Attributes:
        responsibilities: Whole percents (frames, points, groups) that colour the points. All
            zeros means not yet assigned.
        tooltips: The first lines of each point's hover text.
        sd_x, sd_y: The conditional SD (frames, points) of a missing coordinate, else 0.
    """

    x: ArrayLike
    y: ArrayLike
    colour: str = FOREGROUND
    responsibilities: np.ndarray | None = None
    radius: float = 3
    opacity: float = 0.85
    hollow: bool = False
    tooltips: Sequence[str] = ()
    sd_x: np.ndarray | None = None
    sd_y: np.ndarray | None = None


type Mark = Line | Dots | Labels | ScatterLayer


@dataclass(frozen=True)
class GroupLabel:
    """A group's name beside the point (`x`, `y`), shown on the last frame only.

    The player moves labels apart, and keeps them inside the panel.
    """

    x: float
    y: float
    text: str
    colour: str = FOREGROUND


@dataclass(frozen=True)
class Axis:
    """`scale`, "log" or "arcsinh", says that `range` and the coordinates are already transformed.

    The ticks then show values in the table's units, so `title` is the plain column name.
    """

    range: tuple[float, float]
    title: str = ""
    ticks: Mapping[float, str] | None = None  # None for automatic ticks
    scale: str | None = None


@dataclass(frozen=True)
class Handles:
    """Starting points that the visitor may move; `start` turns their new places into a start."""

    x: ArrayLike
    y: ArrayLike
    colours: Sequence[str]
    names: Sequence[str]
    start: Callable[[np.ndarray], StartValues]  # from (handles, 2) positions
    hint: str = "Drag a ring to start somewhere else"
    horizontal_only: bool = False  # moves along x only
    click: bool = False  # a click in the panel moves the first handle there


@dataclass(frozen=True)
class Panel:
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    box: Box = (0, 0, 1, 1)
    title: str = ""
    handles: Handles | None = None
    background_image: Image | None = None  # stretched over the plotting area
    scrub_positions: Sequence[float] = ()  # an x for each frame, for dragging to it
    group_labels: Sequence[GroupLabel] = ()


@dataclass(frozen=True)
class LiveTable:
    """Numbers that follow the frame: `cells[frame][row][column]`."""

    header: Sequence[str]
    cells: Sequence[Sequence[Sequence[str]]]
    box: Box
    column_colours: Sequence[str | None] = ()
    row_colours: Sequence[str | None] = ()
    footer: int = 0  # how many of the last rows are totals


@dataclass(frozen=True)
class LegendEntry:
    """An entry of the legend. `glyph` is a symbol, or "line", "dash" or "area"."""

    text: str
    colour: str = FOREGROUND
    glyph: str = "circle"
    truth: bool = False


@dataclass(frozen=True)
class Frame:
    title: str
    caption: str
    phase: Literal["", "E", "M", "jump", "move"] = ""
    formula: str = ""
    seconds: float = 1.0  # to arrive at this frame and read it


@dataclass(frozen=True, eq=False)
class Animation:
    title: str
    frames: Sequence[Frame]
    panels: Sequence[Panel]
    table: LiveTable | None = None
    legend: Sequence[LegendEntry] = ()
    groups: Sequence[str] = ()  # names, for hovering over a scatter layer
    note: str = ""  # for example, that only a sample is drawn
    zoom: float = 1  # enlarges the marks and type of a sparse figure
    # Stands in for captions that pass too quickly to be read.
    fast_caption: str = "Pause, or step with the arrow keys, to read each step."
    palette: Sequence[str] = field(default_factory=get_palette)  # for scatter layers

    @property
    def handles(self) -> Handles | None:
        return next((panel.handles for panel in self.panels if panel.handles), None)
