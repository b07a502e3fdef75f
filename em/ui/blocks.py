"""The blocks of `em.reports` on a page."""

from collections.abc import Sequence

import streamlit as st

from em.reports.blocks import Block, ChartBlock, CollapsibleBlock, DiagnosticResult
from em.reports.markup import render_blocks, render_heading, render_note
from em.ui.player import show_chart
from em.ui.text import escape_markdown

STATUS_ICONS = {
    True: ":green[:material/check_circle:]",
    False: ":orange[:material/warning:]",
    None: ":gray[:material/info:]",
}


def show_blocks(blocks: Sequence[Block], expanded: bool = False) -> None:
    """Draw `blocks`. `expanded` opens those that are diagnostic results."""
    for block in blocks:
        if isinstance(block, ChartBlock):
            if block.title or block.note:
                st.html(render_heading(block.title) + render_note(block.note))
            show_chart(block.figure, block.name, block.height)
        elif isinstance(block, CollapsibleBlock):
            with st.expander(escape_markdown(block.title)):
                show_blocks(block.blocks)
        elif isinstance(block, DiagnosticResult):
            with st.expander(
                f"{STATUS_ICONS[block.passed]} {escape_markdown(block.line)}", expanded
            ):
                show_blocks(block.blocks)
        else:
            st.html(render_blocks([block]))
