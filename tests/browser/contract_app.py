"""The Streamlit script that test_streamlit_contract.py drives."""

import gc
import weakref
from array import array

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from em.ui import streamlit_internals


@st.cache_resource
def get_payloads():
    return weakref.WeakValueDictionary()


@st.cache_resource(scope="session", on_release=lambda close_session: close_session())
def register_closer():
    return streamlit_internals.make_session_closer()


def count_stored_files(file):
    context = get_script_run_ctx()
    return len(context.uploaded_file_mgr.get_files(context.session_id, [file.file_id]))


register_closer()
payload = st.session_state.setdefault("payload", array("b"))
get_payloads()[id(payload)] = payload
st.button("Rerun", on_click=len, args=(payload,))
del payload
gc.collect()
st.text(f"live payloads: {len(get_payloads())}")

if st.button("Set query"):
    st.query_params["step"] = "1"
st.text(f"history: {streamlit_internals.is_history_navigation()}")

if file := st.file_uploader("File"):
    count_before = count_stored_files(file)
    streamlit_internals.release_upload(file)
    st.text(f"stored files: {count_before} then {count_stored_files(file)}")
