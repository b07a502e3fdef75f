"""Static charts of a finished fit, one to a module, as Plotly figure dicts.

Colours of text, grids and backgrounds are left unset, to follow the page that shows them.
"""
