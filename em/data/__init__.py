"""Getting a table in: files, examples and generators, and which columns to fit."""

from em.data.censoring import find_censored_cells, get_censoring_intervals
from em.data.coins import LAYOUT_TITLES, CoinCounts, CoinLayout, count_coin_outcomes
from em.data.examples import EXAMPLES, Example, example, list_examples
from em.data.generators import Recipe, generate
from em.data.ordering import compute_time_order
from em.data.preparation import Preparation, prepare_table
from em.data.reading.ambiguity import AmbiguousTable
from em.data.reading.files import read_table
from em.data.recommendation import rank_modes
from em.data.row_filters import RowFilter
from em.data.scale_scores import ScaleScore
from em.data.selection import (
    explain_unsuitable_mode,
    find_misleading_columns,
    list_candidate_columns,
    select_columns,
)
from em.data.table import MODE_TITLES, MODES, Mode, Selection, Table

__all__ = [
    "EXAMPLES",
    "LAYOUT_TITLES",
    "MODES",
    "MODE_TITLES",
    "AmbiguousTable",
    "CoinCounts",
    "CoinLayout",
    "Example",
    "Mode",
    "Preparation",
    "Recipe",
    "RowFilter",
    "ScaleScore",
    "Selection",
    "Table",
    "compute_time_order",
    "count_coin_outcomes",
    "example",
    "explain_unsuitable_mode",
    "find_censored_cells",
    "find_misleading_columns",
    "generate",
    "get_censoring_intervals",
    "list_candidate_columns",
    "list_examples",
    "prepare_table",
    "rank_modes",
    "read_table",
    "select_columns",
]
