"""How does EM work, and when does it fail? Seven lessons of one screen each."""

import streamlit as st

from em.ui.lessons import LESSONS

title = st.segmented_control(
    "Lesson",
    list(LESSONS),
    default=next(iter(LESSONS)),
    required=True,
    key="lesson",
    bind="query-params",
    label_visibility="collapsed",
)
text_column, figure_column = st.columns([1, 2.9], gap="medium")
with text_column:
    LESSONS[title](figure_column.container(key="lesson-figure"))
