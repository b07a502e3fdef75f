"""The peer of benchmarks/browser.py: a Streamlit page with one widget and one Plotly chart."""

import numpy as np
import plotly.graph_objects as go
import streamlit as st

if __name__ == "__main__":
    seed = st.selectbox("Seed", range(10))
    x, y = np.random.default_rng(seed).normal(size=(2, 272))
    st.plotly_chart(go.Figure(go.Scatter(x=x, y=y, mode="markers")))
