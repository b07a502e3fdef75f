"""Blocks as HTML, for the page and the report alike. All text is escaped here."""

import math
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from em.figures.embed import render_chart_html
from em.figures.style import add_opacity, get_colour
from em.formatting import format_number, format_percent, format_to_precision
from em.reports.blocks import (
    Block,
    ChartBlock,
    CollapsibleBlock,
    DiagnosticResult,
    TableBlock,
    TextBlock,
)
from em.text import split_at_word_boundaries

STYLESHEET = Path(__file__).with_name("blocks.css")
MAX_ROWS = 300
MARKS = {True: "✓", False: "!", None: "i"}
HIGH_COLOUR, LOW_COLOUR = "#ee8a0b", "#2b7bd6"
MAX_SHADE_OPACITY = 0.45


def render_blocks(blocks: Sequence[Block]) -> str:
    return "".join(map(_render_block, blocks))


def render_heading(title: str) -> str:
    return f'<h3 class="em-heading">{escape(title)}</h3>' if title else ""


def render_note(note: str) -> str:
    return f'<p class="em-small">{escape(note)}</p>' if note else ""


def render_copy_script() -> str:
    """Return the script behind the tables' Copy buttons. A page needs it once."""
    return f"<script>{Path(__file__).with_name('copy-table.js').read_text('utf-8')}</script>"


def _render_block(block: Block) -> str:
    match block:
        case TextBlock(small=True):
            return render_note(block.text)
        case TextBlock():
            return f'<p class="em-text">{escape(block.text)}</p>'
        case TableBlock():
            return _render_table(block)
        case ChartBlock():
            chart = render_chart_html(block.figure, block.name, block.height)
            return render_heading(block.title) + render_note(block.note) + chart
        case CollapsibleBlock():
            summary = escape(block.title)
        case DiagnosticResult():
            css_class = f"em-mark em-{str(block.passed).lower()}"
            summary = f'<span class="{css_class}">{MARKS[block.passed]}</span>{escape(block.line)}'
    return f"<details><summary>{summary}</summary>{render_blocks(block.blocks)}</details>"


def _render_table(table: TableBlock) -> str:
    frame, note = table.frame.head(MAX_ROWS), table.note
    if len(table.frame) > MAX_ROWS:
        note += f" The first {MAX_ROWS} of {len(table.frame):,} lines; the workbook has them all."
    classes = [
        ' class="em-figure"' if pd.api.types.is_numeric_dtype(dtype) else ""
        for dtype in frame.dtypes
    ]
    columns = list(zip(frame.columns, classes, strict=True))
    header = "".join(
        f"<th{css_class}>{_render_breakable(str(name))}</th>" for name, css_class in columns
    )
    rows = []
    for index, values in enumerate(frame.itertuples(index=False)):
        cells = "".join(
            f"<td{css_class}{_render_shade(table, name, index)}>"
            f"{escape(_format_cell(table, name, index, value))}</td>"
            for (name, css_class), value in zip(columns, values, strict=True)
        )
        marker = f' class="em-group" style="--group: {get_colour(index)}"' if table.by_group else ""
        rows.append(f"<tr{marker}>{cells}</tr>")
    heading = render_heading(table.title)
    if table.is_copyable:
        button = '<button type="button" class="em-copy">Copy table</button>'
        heading = f'<div class="em-table-heading">{heading}{button}</div>'
    return (
        f'{heading}<div class="em-grid" tabindex="0" role="region" '
        f'aria-label="{escape(table.title)}"><table><thead><tr>{header}</tr></thead>'
        f"<tbody>{''.join(rows)}</tbody></table></div>{render_note(note.strip())}"
    )


def _render_breakable(name: str) -> str:
    parts = list(map(escape, split_at_word_boundaries(name)))
    return (
        "".join(part if part.endswith(" ") else f"{part}<wbr>" for part in parts[:-1]) + parts[-1]
    )


def _render_shade(table: TableBlock, column: str, row: int) -> str:
    if column not in table.shading or not math.isfinite(shade := table.shading[column][row]):
        return ""
    opacity = round(MAX_SHADE_OPACITY * abs(shade), 2)
    colour = add_opacity(HIGH_COLOUR if shade > 0 else LOW_COLOUR, opacity)
    return f' style="background-color: {colour}"'


def _format_cell(table: TableBlock, column: str, row: int, value: Any) -> str:
    if pd.isna(value):
        return "–"
    if not isinstance(value, float):
        return f"{value:,}" if isinstance(value, int) else str(value)
    if column in table.percent:
        return format_percent(value)
    spread = math.nan if table.spread is None else table.spread[row]
    spread = value if column in table.errors else table.column_spread.get(column, spread)
    return format_number(value, 4) if math.isnan(spread) else format_to_precision(value, spread)
