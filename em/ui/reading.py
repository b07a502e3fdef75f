"""Showing how a file was read, and letting the visitor correct it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from em.analysis.reading_notices import list_code_notices
from em.data import AmbiguousTable, Table
from em.data.metadata import Reading
from em.data.reading.formats import detect_format
from em.data.reading.grid import quote
from em.errors import DataError
from em.ui.column_edits import get_preparation, update_preparation
from em.ui.table import get_source
from em.ui.text import escape_markdown
from em.ui.uploads import CODE_PAGES, Upload, get_last_upload, reread_file

_SEPARATORS = {
    ",": "Comma",
    ";": "Semicolon",
    "\t": "Tab",
    "|": "Bar",
    " ": "Spaces",
    "  ": "Two or more spaces",
    "": "None: one column",
}
_DECIMALS = {".": "Point: 3.5", ",": "Comma: 3,5"}
_MAX_VISIBLE_NOTES = 4
_MAX_LISTED_CELLS, _MIN_LISTED_CELLS = 10_000, 6
_MAX_LISTED_ROWS = 30
_WIDGET_WIDTH = 200


def show_problem(upload: Upload, problem: DataError) -> None:
    """Draw why the file could not be read, or the question that it raises."""
    if isinstance(problem, AmbiguousTable):
        show_ambiguity(problem, reread_file)
    else:
        st.error(escape_markdown(f"{quote(upload.name)} could not be read. {problem}"))


def show_ambiguity(ambiguity: AmbiguousTable, resolve: Callable[..., None]) -> None:
    """Draw the two readings side by side. A click calls `resolve` with the `read_table` option."""
    st.warning(escape_markdown(ambiguity.question), icon=":material/help:")
    for side, (value, (title, rows)) in zip(st.columns(2), ambiguity.readings.items(), strict=True):
        with side.container(border=True):
            st.dataframe(rows, hide_index=True)
            st.button(title, on_click=resolve, kwargs={ambiguity.option: value}, width="stretch")


def show_notes(table: Table) -> None:
    """Draw everything that was excluded or reinterpreted, with the buttons that reverse it."""
    code_notices = list(list_code_notices(table, set(table.frame.columns)))
    shown_elsewhere = {*map(str, code_notices), *get_preparation(table).describe()}
    notes = [note for note in table.notes if note not in shown_elsewhere]
    if not (notes or code_notices or _get_kept_rows(table)):
        return
    bullets = [f"- {escape_markdown(note)}" for note in notes]
    with st.container(border=True, key="notes", gap="xsmall"):
        st.markdown("\n".join(["**How it was read**", *bullets[:_MAX_VISIBLE_NOTES]]))
        for notice in code_notices:
            assert notice.action is not None
            codes = notice.action.value.missing_codes
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(f"- {escape_markdown(notice.text)}", width="content")
                undo = partial(update_preparation, table, missing_codes=codes)
                st.button(notice.action.label, on_click=undo)
        with st.container(horizontal=True):
            if hidden := bullets[_MAX_VISIBLE_NOTES:]:
                st.popover(f"{len(hidden)} more", type="tertiary").markdown("\n".join(hidden))
            _show_original_cells(table)
            _show_other_tables(table)
        show_excluded_rows(table)


def show_excluded_rows(table: Table) -> None:
    """Draw the rows of the file that were left out, with buttons that restore them."""
    if not _is_last_upload(table) or table.reading is None:
        return
    excluded_rows, kept_rows = table.reading.excluded_rows, _get_kept_rows(table)
    if not (excluded_rows or kept_rows):
        return
    changed_rows = None
    with st.expander("Rows that were left out", key="excluded-rows"):
        for row in excluded_rows[:_MAX_LISTED_ROWS]:
            with st.container(horizontal=True, vertical_alignment="center"):
                if st.button("Put back", key=f"keep-row-{row.row_number}"):
                    changed_rows = [*kept_rows, row.row_number]
                st.text(f"Row {row.row_number}, {row.reason}: {row.text}")
        with st.container(horizontal=True):
            if len(excluded_rows) > 1 and st.button(f"Put all {len(excluded_rows):,} back"):
                changed_rows = [*kept_rows, *(row.row_number for row in excluded_rows)]
            if kept_rows and st.button(f"Leave out again ({len(kept_rows):,})"):
                changed_rows = []
    if changed_rows is not None:
        reread_file(keep_rows=changed_rows)
        st.rerun()


def show_reading_options(upload: Upload) -> None:
    """Draw an override for each of the reader's decisions."""
    reading = upload.table.reading if upload.table else None
    file_format = detect_format(upload.data)
    if file_format not in ("text", "workbook", "gzip", "zip"):
        return
    is_text = reading.separator is not None if reading else file_format != "workbook"
    has_failed = upload.problem is not None and not isinstance(upload.problem, AmbiguousTable)
    with (
        st.expander("Read the file differently", expanded=has_failed),
        st.container(horizontal=True),
    ):
        if len(upload.sheets) > 1:
            _show_choice(upload, "Sheet", "sheet", {name: name for name in upload.sheets})
        st.number_input(
            "Header row",
            min_value=0,
            value=upload.options.get("header_row"),
            placeholder=f"Automatic ({reading.header_row or 'none'})" if reading else "Automatic",
            help="The row of the file that holds the column names, or 0 if none does.",
            **_bind_option(upload, "header_row"),
        )
        if is_text:
            _show_choice(upload, "Separator", "separator", _SEPARATORS)
        _show_choice(upload, "Decimal mark", "decimal", _DECIMALS)
        if is_text and upload.origin == "upload":
            st.selectbox(
                "Code page",
                list(CODE_PAGES),
                index=list(CODE_PAGES).index(upload.options["code_page"]),
                format_func=lambda page: CODE_PAGES[page][0],
                help="Change this if letters look wrong. Unicode files do not need it.",
                **_bind_option(upload, "code_page"),
            )


def _is_last_upload(table: Table) -> bool:
    upload = get_last_upload()
    return upload is not None and upload.table == get_source(table)


def _get_kept_rows(table: Table) -> list[int]:
    upload = get_last_upload()
    return list(upload.options.get("keep_rows", ())) if upload and _is_last_upload(table) else []


def _show_original_cells(table: Table) -> None:
    table = table.unfiltered or table
    if sum(map(len, table.original_cells.values())) < _MIN_LISTED_CELLS:
        return
    heads = {name: cells.head(_MAX_LISTED_CELLS) for name, cells in table.original_cells.items()}
    cells = pd.concat(heads, names=["Column", "Row"]).head(_MAX_LISTED_CELLS)
    frame = cells.astype("str").rename("Cell").reset_index()
    frame["Row"] += 1
    with st.popover("Cells that were not taken as typed", type="tertiary"):
        st.dataframe(frame, hide_index=True, width=480)


def _show_other_tables(table: Table) -> None:
    for row_number in (
        table.reading.other_header_rows if table.reading and _is_last_upload(table) else ()
    ):
        st.button(
            f"Use the table at row {row_number}",
            on_click=reread_file,
            kwargs={"header_row": row_number, "keep_rows": []},
        )


def _bind_option(upload: Upload, option: str) -> dict[str, Any]:
    """Return the arguments of a widget that rereads the file with a new value of `option`."""
    # The key changes with the value, so that the widget follows changes made elsewhere.
    key = f"reading.{upload.name}.{option}.{upload.options.get(option)!r}"

    def reread() -> None:
        # Row numbers refer to one sheet.
        reset: dict[str, Any] = {"header_row": None, "keep_rows": []} if option == "sheet" else {}
        reread_file(**reset, **{option: st.session_state[key]})

    return {"key": key, "on_change": reread, "width": _WIDGET_WIDTH}


def _show_choice(upload: Upload, label: str, option: str, titles: Mapping[str, str]) -> None:
    reading: Reading | None = upload.table.reading if upload.table else None
    detected = titles.get(getattr(reading, option)) if reading else None
    value: Any = upload.options.get(option)
    st.selectbox(
        label,
        list(titles),
        index=list(titles).index(value) if value in titles else None,
        format_func=titles.__getitem__,
        placeholder=f"Automatic ({detected.split(':')[0]})" if detected else "Automatic",
        **_bind_option(upload, option),
    )
