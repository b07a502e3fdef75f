"""The button that removes a visitor's data from the server."""

import streamlit as st

from em.ui.workspace import STORE, forget_workspace


def show_forget_button() -> None:
    with st.popover("Forget my data", icon=":material/delete:", type="tertiary"):
        st.markdown(
            "Your tables, settings and results are kept in the memory of the computer that runs "
            f"EM Lab, for up to {STORE.idle_seconds / 3600:g} hours after you close this tab. "
            "This removes them now, for every tab of this browser."
        )
        st.button("Forget it all", type="primary", on_click=forget_workspace)
