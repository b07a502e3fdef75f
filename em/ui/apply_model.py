"""“Apply a model to new rows”. Its two files are kept in the workspace, not in their widgets."""

import io
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

import em
from em.analysis.base import Analysis
from em.data import AmbiguousTable, Table
from em.engine.progress import Progress
from em.reports import files
from em.reports.markup import render_note
from em.reports.new_rows import assign_new_rows, read_new_rows
from em.ui.download_button import DownloadOffer
from em.ui.jobs import JobRunner
from em.ui.projects import open_if_project
from em.ui.reading import show_ambiguity
from em.ui.streamlit_internals import release_upload
from em.ui.table import get_current_table
from em.ui.text import escape_markdown
from em.ui.uploads import get_code_page
from em.ui.workspace import get_state

PREVIEW_ROWS = 50
_MODEL_KEY = "apply.model"
_ROWS_KEY = "apply.rows"


@dataclass(frozen=True, eq=False)
class _ChosenFile:
    name: str
    content: bytes = field(repr=False)
    read_options: dict[str, Any] = field(default_factory=dict)

    def open(self) -> io.BytesIO:
        file = io.BytesIO(self.content)
        file.name = self.name
        return file


def show_apply_model(runner: JobRunner, analysis: Analysis) -> None:
    has_files = _MODEL_KEY in get_state() or _ROWS_KEY in get_state()
    with st.expander("Apply a model to new rows", expanded=has_files):
        model_column, rows_column = st.columns(2)
        with model_column:
            model_file = _choose_file("A saved model (or leave empty for this one)", _MODEL_KEY)
        with rows_column:
            rows_file = _choose_file("New rows (or leave empty for the current table)", _ROWS_KEY)
        if model_file or rows_file:
            _show_assignments(runner, analysis, model_file, rows_file)
        else:
            st.caption(
                "Columns are matched by name, and put on the scales that the model was fitted on."
            )


def _choose_file(label: str, state_key: str) -> _ChosenFile | None:
    """Draw an upload box, and below it the file that is stored under `state_key`."""
    # A new widget key empties the box once its file has been stored.
    upload_count = st.session_state.get(f"{state_key}.count", 0)
    if upload := st.file_uploader(label, key=f"{state_key}.{upload_count}"):
        st.session_state[f"{state_key}.count"] = upload_count + 1
        release_upload(upload)
        if not open_if_project(upload.getvalue()):
            get_state()[state_key] = _ChosenFile(upload.name, upload.getvalue())
            st.rerun()
    chosen: _ChosenFile | None = get_state().get(state_key)
    if chosen:
        st.button(
            f"Remove {escape_markdown(chosen.name)}",
            icon=":material/close:",
            key=f"{state_key}.remove",
            on_click=get_state().pop,
            args=(state_key, None),
        )
    return chosen


def _show_assignments(
    runner: JobRunner,
    analysis: Analysis,
    model_file: _ChosenFile | None,
    rows_file: _ChosenFile | None,
) -> None:
    code_page = get_code_page(st.context.locale)
    current_table = get_current_table() or analysis.table

    def assign_rows(progress: Progress) -> tuple[pd.DataFrame, Table] | AmbiguousTable:
        model = em.load(model_file.open()) if model_file else analysis.fit
        names, table = model.names if model_file else analysis.names, current_table
        if rows_file:
            options = {"code_page": code_page} | rows_file.read_options
            try:
                table = read_new_rows(rows_file.open(), model, **options)
            except AmbiguousTable as ambiguity:
                return ambiguity.with_traceback(None)
        return assign_new_rows(model, names, table, analysis.selection), table

    key = model_file or analysis.key, rows_file or current_table
    result = runner.run("assignments", key, assign_rows, "Assigning")
    if isinstance(result, AmbiguousTable):
        show_ambiguity(result, _set_read_options)
    elif result:
        frame, table = result
        for note in table.notes:
            st.html(render_note(note))
        st.dataframe(frame.head(PREVIEW_ROWS).astype(str), hide_index=True, height=220)
        encode = partial(files.encode_csv, frame, like=table.reading)
        offer = DownloadOffer(runner, table.name, key, frame.size)
        offer.show_button("New rows with results (CSV)", "assigned.csv", encode)


def _set_read_options(**options: Any) -> None:
    if file := get_state().get(_ROWS_KEY):
        get_state()[_ROWS_KEY] = replace(file, read_options=file.read_options | options)
