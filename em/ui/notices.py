"""The notices of an answer: the important ones under its headline, the rest under the player."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from em import Analysis
from em.analysis.notices import Notice
from em.data import Mode
from em.ui import group_names
from em.ui.settings import Settings
from em.ui.text import escape_markdown

MAX_UNFOLDED_NOTICES = 2


def show_important_notices(
    settings: Settings, analysis: Analysis, notices: Sequence[Notice]
) -> None:
    """Draw the `notices` that change the headline's meaning, and any group names that were lost."""
    if lost_names := group_names.describe_lost_names(settings.id, analysis):
        dismiss = partial(group_names.discard_lost_names, settings.id)
        _show_line(Notice(lost_names, is_important=True), "lost-names", "Dismiss", dismiss)
    for index, notice in enumerate(notices):
        if notice.is_important:
            _show_notice(settings, analysis.mode, notice, f"important-{index}")


def show_other_notices(settings: Settings, mode: Mode, notices: Sequence[Notice]) -> None:
    """Draw the other `notices`. Those with a button come first, and a long list is folded."""
    others = [notice for notice in notices if not notice.is_important]
    others.sort(key=lambda notice: notice.action is None)
    container = st.container(gap="xsmall", key="notices")
    folded_count = len(others) - MAX_UNFOLDED_NOTICES
    for index, notice in enumerate(others):
        if index == MAX_UNFOLDED_NOTICES and folded_count > 1:
            container = container.expander(f"{folded_count} more notes")
        with container:
            _show_notice(settings, mode, notice, str(index))


def _show_notice(settings: Settings, mode: Mode, notice: Notice, key: str) -> None:
    if action := notice.action:
        apply_action = partial(settings.set_field, mode, action.field, action.value)
        _show_line(notice, key, action.label, apply_action)
    else:
        _show_line(notice, key)


def _show_line(
    notice: Notice, key: str, button_label: str = "", on_click: Callable[[], None] | None = None
) -> None:
    icon = ":orange[:material/warning:]" if notice.is_important else ":gray[:material/info:]"
    with st.container(horizontal=True, vertical_alignment="center", key=f"notice-{key}"):
        st.markdown(f"{icon} {escape_markdown(notice.text)}", width="content")
        if on_click:
            label = escape_markdown(button_label)
            st.button(label, key=f"action-{key}-{button_label}", on_click=on_click)
