"""Analyses as tables, charts, checks and files, with no Streamlit.

`sections.get_report` describes an analysis in the pieces of `blocks`, which the page, the workbook
and the HTML report all render.
"""
