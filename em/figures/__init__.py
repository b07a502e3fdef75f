"""Results as Plotly figures and animations. Nothing here knows of Streamlit."""
