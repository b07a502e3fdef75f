"""The parts of the Data page that show a table and lead on to a fit."""

import streamlit as st

from em.data import EXAMPLES, MODE_TITLES, MODES, Mode, Table, rank_modes, select_columns
from em.data.series import is_numeric
from em.data.summary import compute_missing_fractions, format_dates
from em.figures.preview import plot_missing_map
from em.reports.table_files import encode_csv
from em.ui.column_edits import show_edit_error
from em.ui.column_table import show_column_table
from em.ui.player import show_chart
from em.ui.preparation_forms import show_row_filters, show_scale_scores
from em.ui.table import get_source, open_mode
from em.ui.text import escape_markdown

_MODE_QUESTIONS: dict[Mode, str] = {
    "coins": "Do the successes come from one rate or several?",
    "counts": "Do the counts come from one rate or several?",
    "missing": "What are the means and correlations despite the gaps, and what belongs in them?",
    "clusters": "What groups are in the measurements?",
    "survey": "What types of respondent are behind the answers?",
    "sequences": "If the rows are in time order, when did they switch between states?",
}
_MAX_PREVIEW_ROWS, _MAX_PREVIEW_CELLS = 1000, 20_000
_MAP_MARGIN_PIXELS, _MAP_STRIP_PIXELS = 110, 26


def show_heading(table: Table) -> None:
    """Draw the table's name and size, and its source."""
    rows = _format_count(len(table.frame), "row")
    if table.unfiltered is not None:
        rows = f"{len(table.frame):,} of {_format_count(len(table.unfiltered.frame), 'row')}"
    columns = _format_count(table.frame.shape[1], "column")
    missing = _format_count(int(table.frame.isna().sum().sum()), "gap")
    heading = f"**{escape_markdown(table.name)}**: {rows}, {columns}, {missing}."
    st.container(key="answer").markdown(heading)
    if entry := EXAMPLES.get(get_source(table).link.get("example", "")):
        credit = f"{entry.description} Source: {entry.credit}. Licence: {entry.licence}."
        st.caption(escape_markdown(credit))
    elif table.description:
        st.caption(escape_markdown(table.description))


def show_modes(table: Table) -> None:
    """Draw a button for each suitable mode, best first."""
    suitable_modes = rank_modes(table)
    if not suitable_modes:
        st.warning(
            "No column holds numbers, runs of tosses or answers to fit. If one should, change its "
            "type below, or check the separator and header row under “Read the file differently”."
        )
    other_modes = [
        mode for mode in MODES if mode not in suitable_modes and select_columns(table, mode)
    ]
    clicked_mode = None
    with st.container(horizontal=True, vertical_alignment="center", key="modes"):
        for mode in suitable_modes:
            is_best = mode == suitable_modes[0]
            label = f"Open in {MODE_TITLES[mode]}" if is_best else MODE_TITLES[mode]
            if st.button(
                label, help=_MODE_QUESTIONS[mode], type="primary" if is_best else "secondary"
            ):
                clicked_mode = mode
        if other_modes:
            with st.popover("Other modes", type="tertiary"):
                for mode in other_modes:
                    if st.button(MODE_TITLES[mode], help=_MODE_QUESTIONS[mode], width="stretch"):
                        clicked_mode = mode
        if table.origin in ("example", "generated", "drawn"):
            st.download_button(
                "Download the table",
                lambda: encode_csv(table.frame),
                f"{table.name.lower().replace(' ', '_')}.csv",
                "text/csv",
                on_click="ignore",
                type="tertiary",
                icon=":material/download:",
            )
    if clicked_mode:
        open_mode(clicked_mode)


def show_contents(table: Table) -> None:
    """Draw the tabs for the columns, the first rows, the missing values and the preparation."""
    with st.container():
        has_error = show_edit_error()
    titles = ["Columns", "Rows", "Gaps", "Filter rows", "Scale scores"]
    columns_tab, rows_tab, missing_tab, filters_tab, scores_tab = st.tabs(titles, key="data.tab")
    with columns_tab:
        show_column_table(table, next(iter(rank_modes(table)), "clusters"), reset=has_error)
    with rows_tab:
        _show_rows(table)
    with missing_tab:
        _show_missing_map(table)
    with filters_tab:
        show_row_filters(table)
    with scores_tab:
        show_scale_scores(table)


def _format_count(count: int, noun: str) -> str:
    return {0: f"no {noun}s", 1: f"1 {noun}"}.get(count, f"{count:,} {noun}s")


def _show_rows(table: Table) -> None:
    row_count = min(_MAX_PREVIEW_ROWS, _MAX_PREVIEW_CELLS // table.frame.shape[1])
    head = table.frame.head(row_count).apply(format_dates)
    indices = head.index if table.source_rows is None else table.source_rows[:row_count]
    # The grid's own number formats show -99 as -99.00000000000001, or round to four decimals.
    numeric = [name for name in table.kinds if is_numeric(head[name])]
    texts = {name: head[name].map("{:.12g}".format, "ignore").astype("str") for name in numeric}
    st.dataframe(
        head.assign(**texts).set_axis(indices + 1),
        column_config=dict.fromkeys(numeric, st.column_config.TextColumn(alignment="right")),
        placeholder="",
    )
    if len(head) < len(table.frame):
        st.caption(f"The first {len(head):,} rows. Fits use all {len(table.frame):,}.")


def _show_missing_map(table: Table) -> None:
    fractions = compute_missing_fractions(table)
    if fractions.empty:
        st.caption("No cell is empty.")
        return
    height = _MAP_MARGIN_PIXELS + _MAP_STRIP_PIXELS * fractions.shape[1]
    show_chart(plot_missing_map(fractions, len(table.frame)), "gaps", height=height)
    st.caption("Red marks the gaps. Columns with none are not shown.")
