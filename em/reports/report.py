"""One HTML file that holds the whole result and needs no network."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

from em.analysis.base import Analysis
from em.engine.progress import Progress, ignore_progress
from em.figures.animation import Animation
from em.figures.animations.registry import build_animation
from em.figures.embed import render_animation_html, render_assets_html
from em.figures.style import use_palette
from em.reports.blocks import Block, TextBlock
from em.reports.markup import STYLESHEET, render_blocks, render_copy_script, render_note
from em.reports.methods import describe_rows_used, format_data_line
from em.reports.sections import get_report

# The browser itself then refuses every request, whatever a script might try.
OFFLINE_POLICY = "default-src 'unsafe-inline' 'unsafe-eval' data: blob:"
NOTEBOOK_HEIGHT = 760  # pixels


def render_report(
    analysis: Analysis, animation: Animation, progress: Progress = ignore_progress
) -> str:
    report = get_report(analysis)
    with use_palette(analysis.colour_indices):
        sections: dict[str, Sequence[Block]] = {
            "Numbers": report.build_numbers(),
            "Charts": report.build_charts(),
            "Checks": [*report.run_checks(progress), *analysis.test_results],
            "Rows used and left out": describe_rows_used(analysis),
            "Methods": [TextBlock(report.write_methods())],
        }
        body = "".join(
            f"<h2>{title}</h2>{render_blocks(blocks)}"
            for title, blocks in sections.items()
            if blocks
        )
    return _render_page(analysis, animation, body)


def render_notebook_view(analysis: Analysis) -> str:
    """Return the answer and its animation in a frame, which keeps their styles to themselves."""
    notices = render_blocks([TextBlock(str(notice), small=True) for notice in analysis.notices])
    page = escape(_render_page(analysis, build_animation(analysis), notices))
    style = f"width: 100%; height: {NOTEBOOK_HEIGHT}px; border: 0"
    return f'<iframe title="EM Lab" srcdoc="{page}" style="{style}" allowfullscreen></iframe>'


def _render_page(analysis: Analysis, animation: Animation, body: str) -> str:
    sheets = STYLESHEET, Path(__file__).with_name("report.css")
    title = escape(f"EM Lab report: {analysis.table.name}")
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{OFFLINE_POLICY}">
<title>{title}</title>
<style>{"".join(sheet.read_text(encoding="utf-8") for sheet in sheets)}</style>
{render_assets_html()}
{render_copy_script()}
</head>
<body>
<h1>{title}</h1>
{render_note(format_data_line(analysis))}
<p class="answer">{escape(analysis.summary)}</p>
{render_animation_html(animation)}
{body}
</body>
</html>
"""
