"""The colours, symbols and dashes of groups, and the escaping of users' text for Plotly."""

import html
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

# Okabe and Ito's colour-blind-safe hues, moved to a lightness that shows on white and on black.
COLOURS = (
    "#2b7bd6",
    "#ee8a0b",
    "#0fa47f",
    "#d36aa8",
    "#5cbcee",
    "#d4452b",
    "#bfae12",
    "#8b6fe0",
    "#9c6b44",
    "#5d8a94",
)
MUTED = "#8a919e"
# With one, two or more groups: the percent in its likeliest group at which a point is fully grey.
GREY_THRESHOLDS = (0, 45, 33)

_colour_indices: ContextVar[Sequence[int]] = ContextVar("colour_indices", default=())


def _build_polygon(
    vertex_count: int, rotation: float, radii: tuple[float, ...]
) -> list[tuple[float, float]]:
    """Return vertices from the top, turned by `rotation` vertices and cycling through `radii`."""
    vertices = []
    for index in range(vertex_count):
        angle, radius = 2 * math.pi * (index + rotation) / vertex_count, radii[index % len(radii)]
        vertices.append((round(radius * math.sin(angle), 3), round(-radius * math.cos(angle), 3)))
    return vertices


# Plotly's symbols as polygons of about a unit circle's area, for the canvas.
# Seven symbols against ten colours give seventy different pairs.
OUTLINES = {
    "circle": _build_polygon(20, 0, (1.0,)),
    "square": _build_polygon(4, 0.5, (1.25,)),
    "triangle-up": _build_polygon(3, 0, (1.45,)),
    "diamond": _build_polygon(4, 0, (1.3,)),
    "triangle-down": _build_polygon(3, 0.5, (1.45,)),
    "star": _build_polygon(10, 0, (1.55, 0.7)),
    "star-diamond": _build_polygon(8, 0, (1.6, 0.65)),
}
SYMBOLS = tuple(OUTLINES)
DASHES = ("solid", "dash", "dot", "dashdot", "longdash")


@contextmanager
def use_palette(colour_indices: Sequence[int]) -> Iterator[None]:
    """Within the block, give group g the colour `COLOURS[colour_indices[g]]`.

    Empty `colour_indices` give each group the colour of its own index.
    """
    token = _colour_indices.set(colour_indices)
    try:
        yield
    finally:
        _colour_indices.reset(token)


def get_colour(group: int) -> str:
    indices = _colour_indices.get()
    return COLOURS[(indices[group] if group < len(indices) else group) % len(COLOURS)]


def get_palette() -> tuple[str, ...]:
    """Return the colours of the first groups; later groups repeat them."""
    return tuple(map(get_colour, range(max(len(COLOURS), len(_colour_indices.get())))))


def get_symbol(group: int) -> str:
    return SYMBOLS[group % len(SYMBOLS)]


def get_dash(group: int) -> str:
    return DASHES[group % len(DASHES)]


def add_opacity(hex_colour: str, alpha: float) -> str:
    red, green, blue = bytes.fromhex(hex_colour[1:])
    return f"rgba({red},{green},{blue},{alpha})"


def escape_plotly_text(text: object) -> str:
    """Escape the characters that Plotly reads as tags, hover fields or TeX."""
    return html.escape(str(text), quote=False).replace("%", "&#37;").replace("$", "&#36;")
