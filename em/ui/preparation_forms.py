"""The forms for row filters and scale scores."""

from collections.abc import Callable
from functools import partial

import numpy as np
import streamlit as st

from em.data import RowFilter, ScaleScore, Table
from em.data.missing_codes import format_code, parse_code
from em.data.row_filters import COMPARISON_TITLES, Comparison
from em.data.scale_scores import (
    compute_cronbach_alpha,
    suggest_reversed_items,
    suggest_scale_scores,
)
from em.data.series import has_at_most_distinct, is_numeric
from em.errors import DataError
from em.text import format_list, make_unique_name
from em.ui.column_edits import get_preparation, update_preparation
from em.ui.text import escape_markdown

_MAX_LISTED_LEVELS = 200
_MAX_ALPHA_ROWS = 20_000
_MIN_RELIABLE_ALPHA = 0.6


def show_row_filters(table: Table) -> None:
    """Draw the conditions in force, and the widgets for one more."""
    row_filters = get_preparation(table).row_filters
    for index, row_filter in enumerate(row_filters):
        remaining = row_filters[:index] + row_filters[index + 1 :]
        remove = partial(update_preparation, table, row_filters=remaining)
        _show_removable_line(f"Only rows where {row_filter}.", f"filter-{index}", remove)
    all_rows = table.unfiltered or table
    key = f"filter.{len(row_filters)}"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox(
            "Keep only rows where", list(all_rows.kinds), None, key=f"{key}.column", width=240
        )
        if name is None:
            return
        column = all_rows.frame[name]
        is_ordered = is_numeric(column) or all_rows.kinds[name] == "date"
        has_few_levels = has_at_most_distinct(column, _MAX_LISTED_LEVELS)
        comparisons: list[Comparison] = ["in", "not in", "observed"]
        if is_ordered:
            position = 2 if all_rows.kinds[name] in ("category", "rating", "id") else 0
            comparisons[position:position] = [">=", "<=", ">", "<"]
        comparison = st.selectbox(
            "Condition", comparisons, format_func=COMPARISON_TITLES.__getitem__, width=150
        )
        values: list[float | str] = []
        if comparison in ("in", "not in"):
            levels = column.dropna().unique() if has_few_levels else np.array([])
            options = sorted(levels.tolist() if is_numeric(column) else map(str, levels))
            values += st.multiselect(
                "Values",
                list(map(format_code, options)),
                accept_new_options=not has_few_levels,
                width=300,
            )
        elif comparison != "observed":
            placeholder = "A number" if is_numeric(column) else "2024-03-31"
            if text := st.text_input("Value", placeholder=placeholder, width=150).strip():
                values.append(parse_code(text))
        new_filter = RowFilter(name, comparison, tuple(values))
        st.button(
            "Keep these rows",
            on_click=partial(update_preparation, table, row_filters=(*row_filters, new_filter)),
            disabled=not values and comparison != "observed",
        )


def show_scale_scores(table: Table) -> None:
    """Draw the scores that were made, those that are suggested, and the widgets for one more."""
    scores = get_preparation(table).scale_scores
    for index, score in enumerate(scores):
        remove = partial(
            update_preparation, table, scale_scores=scores[:index] + scores[index + 1 :]
        )
        _show_removable_line(_describe_score(table, score), f"score-{index}", remove)
    if suggested := suggest_scale_scores(table):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.button(
                f"Make {len(suggested)} suggested scores"
                if len(suggested) > 1
                else "Make the suggested score",
                on_click=partial(update_preparation, table, scale_scores=(*scores, *suggested)),
            )
            stems = format_list(f"{score.items[0]} to {score.items[-1]}" for score in suggested)
            st.caption(escape_markdown(f"From {stems}."), width="content")
    if any(score.reversed_items for score in (*scores, *suggested)):
        st.caption(
            "A suggestion reverses the items that run against most of their scale. Check that a "
            "high score then means what the questionnaire's key says."
        )
    _show_score_form(table, scores)


def _show_score_form(table: Table, scores: tuple[ScaleScore, ...]) -> None:
    key = f"score.{len(scores)}"
    candidates = [
        name
        for name, kind in table.kinds.items()
        if kind in ("rating", "category", "count", "measurement")
    ]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        items = tuple(
            st.multiselect("Items to average", candidates, key=f"{key}.items", width=330, wrap=True)
        )
        if len(items) < 2:
            return
        try:
            default = suggest_reversed_items(table.frame, items)
        except DataError as error:
            st.error(escape_markdown(str(error)))
            return
        reversed_items = st.multiselect(
            "Reversed items", items, default, placeholder="None", width=260, wrap=True
        )
        default_name = make_unique_name("Score", list(table.kinds))
        name = st.text_input("Name", placeholder=default_name, key=f"{key}.name", width=170)
        score = ScaleScore(name.strip() or default_name, items, tuple(reversed_items))
        st.button(
            "Make the score",
            on_click=partial(update_preparation, table, scale_scores=(*scores, score)),
        )


def _describe_score(table: Table, score: ScaleScore) -> str:
    alpha = compute_cronbach_alpha(score.get_keyed_items(table.frame.head(_MAX_ALPHA_ROWS)))
    if np.isnan(alpha):
        return f"{score}."
    agreement = "agree" if alpha >= _MIN_RELIABLE_ALPHA else "agree poorly"
    return f"{score}. The items {agreement} (Cronbach’s α {alpha:.2f})."


def _show_removable_line(text: str, key: str, remove: Callable[[], None]) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(escape_markdown(text), width="content")
        st.button(
            "Remove", key=f"remove-{key}", type="tertiary", icon=":material/close:", on_click=remove
        )
