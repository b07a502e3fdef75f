"""The size limits of a fit."""

MAX_ROWS = 5_000_000
MAX_COLUMNS = 100
MAX_DIAGONAL_COLUMNS = 500
"""The column limit of a model that estimates no correlations."""
MAX_GROUPS = 50
