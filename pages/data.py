"""Data: bring a table in, check that it was read rightly, and go on to a mode that suits it."""

import streamlit as st

from em.data import MODES, Table
from em.ui import preview, reading, sources
from em.ui.forget_button import show_forget_button
from em.ui.player import show_drawing_pad
from em.ui.table import get_current_table, get_source, restore_link, set_table
from em.ui.uploads import get_shown_upload

restore_link()

source = st.container(width=400).segmented_control(
    "Where the table comes from",
    ["File", "Paste", "Example", "Generate", "Draw"],
    default="File",
    required=True,
    key="data.source",
    persist_state="session",
    label_visibility="collapsed",
    width="stretch",
    wrap=False,
)
if source == "Paste":
    sources.show_paste_box()
elif source == "Example":
    sources.show_example_picker(MODES, get_current_table())
elif source == "Generate":
    sources.show_generator_form(MODES, get_current_table())
elif source == "Draw":
    show_drawing_pad("drawing", lambda points: set_table(Table.of(points, "Your drawing")))
else:
    sources.show_uploader()
    sources.show_back_to_file_button()

upload, table = get_shown_upload(), get_current_table()
if upload and upload.problem:
    reading.show_problem(upload, upload.problem)
    reading.show_reading_options(upload)
elif table is None:
    st.caption(
        "Use the file as it is. Titles, totals, gaps and decimal commas are understood, and "
        "anything that is left out is listed here."
    )
else:
    preview.show_heading(table)
    preview.show_modes(table)
    reading.show_notes(table)
    preview.show_contents(table)
    if upload:
        reading.show_reading_options(upload)
    if not get_source(table).link:
        show_forget_button()
