"""The visitor's names for groups, and the groups' colours, across changes of setting."""

from dataclasses import replace

import streamlit as st

from em import Analysis
from em.engine.params import Array
from em.formatting import pluralize, quote_name
from em.text import format_list, make_unique_name
from em.ui.group_identity import GroupIdentities
from em.ui.text import escape_markdown
from em.ui.workspace import get_state

MAX_NAME_LENGTH = 60
_IDENTITIES_KEY = "group_identities"


def apply_group_identities(settings_id: str, analysis: Analysis) -> Analysis:
    """Return `analysis` with the names and colours that its rows had under `settings_id`."""
    if not analysis.has_groups:
        return analysis
    identities = _get_identities().get(settings_id)
    if identities is None or len(identities.labels) != len(analysis.labels):
        identities = _create_identities(analysis)
    elif identities.labels is not analysis.labels:
        identities = _follow_groups(identities, analysis)
    _get_identities()[settings_id] = identities

    names: list[str] = []
    for group, default in enumerate(analysis.default_names if identities.names else ()):
        names.append(make_unique_name(identities.names.get(group, default), names))
    return replace(analysis, custom_names=tuple(names), colour_indices=identities.colour_indices)


def discard_group_identities(settings_id: str) -> None:
    _get_identities().pop(settings_id, None)


def describe_lost_names(settings_id: str, analysis: Analysis) -> str:
    """Return a notice of the names that no group of `analysis` has inherited; "" if none."""
    identities = _get_identities().get(settings_id)
    if not (identities and analysis.has_groups and (lost := identities.list_lost_names())):
        return ""
    names = format_list(map(quote_name, lost), conjunction="or")
    outcome = "that name is" if len(lost) == 1 else "those names are"
    return f"No {analysis.noun} now has the same rows as {names}, so {outcome} not used."


def discard_lost_names(settings_id: str) -> None:
    if identities := _get_identities().get(settings_id):
        _get_identities()[settings_id] = identities.discard_lost_names()


def show_name_inputs(settings_id: str, analysis: Analysis) -> None:
    names = _get_identities()[settings_id].names
    expander = st.expander(f"Rename the {pluralize(analysis.noun)}", key=f"names-{settings_id}")
    with expander, st.container(horizontal=True, vertical_alignment="bottom"):
        for group, default in enumerate(analysis.default_names):
            key, name = f"name-{settings_id}-{group}", names.get(group, "")
            if st.session_state.get(key, name) != name:
                st.session_state[key] = name
            st.text_input(
                f"Name for {escape_markdown(default)}",
                name,
                key=key,
                max_chars=MAX_NAME_LENGTH,
                placeholder=default,
                on_change=_store_name,
                args=(settings_id, group, key),
                width=200,
            )
        st.button(
            "Use the suggested names", on_click=_store_suggested_names, args=(settings_id, analysis)
        )


def _get_identities() -> dict[str, GroupIdentities]:
    identities: dict[str, GroupIdentities] = get_state().setdefault(_IDENTITIES_KEY, {})
    return identities


def _store_name(settings_id: str, group: int, key: str) -> None:
    if identities := _get_identities().get(settings_id):
        _get_identities()[settings_id] = identities.rename(group, st.session_state[key].strip())


def _store_suggested_names(settings_id: str, analysis: Analysis) -> None:
    if identities := _get_identities().get(settings_id):
        for group, name in enumerate(analysis.suggested_names):
            identities = identities.rename(group, name)
        _get_identities()[settings_id] = identities


def _create_identities(analysis: Analysis) -> GroupIdentities:
    """Start from the names and colours of `analysis`, which a project may have set."""
    colours = analysis.colour_indices or tuple(range(analysis.group_count))
    identities = GroupIdentities(analysis.labels, colours, weights=_get_row_weights(analysis))
    for group, name in enumerate(analysis.custom_names):
        if name != analysis.default_names[group]:
            identities = identities.rename(group, name)
    return identities


def _follow_groups(previous: GroupIdentities, analysis: Analysis) -> GroupIdentities:
    identities = previous.follow(analysis.labels, analysis.group_count, _get_row_weights(analysis))
    start = analysis.inputs.spec.start
    if start and start.values and len(previous.colour_indices) == analysis.group_count:
        # A ring that the visitor has dragged keeps its colour wherever its run ends.
        return replace(identities, colour_indices=previous.colour_indices)
    return identities


def _get_row_weights(analysis: Analysis) -> Array | None:
    weights = analysis.fit.weights
    return None if weights is None else analysis.inputs.rows.to_table_order(weights, 0)
