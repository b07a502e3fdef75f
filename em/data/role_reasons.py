"""Page text that explains the default role of each column."""

from em.data import names
from em.data.kinds import CATEGORICAL_TYPES, QUANTITATIVE_TYPES
from em.data.missingness import find_structural_blanks
from em.data.reserved_columns import find_reserved_columns
from em.data.selection import find_misleading_columns, is_questionnaire, list_items, select_columns
from em.data.table import Mode, Selection, Table, cache_per_table

_FITTED_DATA: dict[Mode, str] = {
    "coins": "successes and trials",
    "counts": "one column of counts",
    "missing": "numbers and categories",
    "clusters": "numbers, and categories where there are several",
    "survey": "ratings and categories",
    "sequences": "numbers, or else one column of categories",
}


@cache_per_table
def explain_default_roles(table: Table, mode: Mode, /) -> dict[str, str]:
    """Return a sentence for each column that `mode` does not fit by default, on why not."""
    selection = select_columns(table, mode) or Selection(())
    assigned = {
        selection.label: "The groups that are found are compared with it.",
        selection.frequency: "It says how often each row occurs.",
        selection.exposure: "The counts grow with it, so they are fitted as rates.",
        selection.time: "It gives the order of the rows.",
        selection.sequence: "It tells one series from another.",
    } | dict.fromkeys(selection.covariates, "It predicts which group a row is in.")
    return {
        name: assigned.get(name) or _explain_exclusion(table, mode, name)
        for name in table.kinds
        if name not in selection.columns
    }


def _explain_exclusion(table: Table, mode: Mode, name: str) -> str:
    kind = table.kinds[name]
    if reason := find_reserved_columns(table).get(name):
        return reason
    if kind == "constant":
        return "One value cannot tell rows apart."
    if mode in table.selections:
        return "This example does not use it."
    if mode in ("clusters", "sequences") and name in find_misleading_columns(table):
        return f"It could make false groups, as {find_misleading_columns(table)[name]}."
    if mode == "missing" and name in find_structural_blanks(table):
        return find_structural_blanks(table)[name]
    if mode == "clusters" and names.is_named(name, "sex"):
        return "It is a known division, which would split every group in two."
    is_background = kind in QUANTITATIVE_TYPES or (
        kind in CATEGORICAL_TYPES and name not in list_items(table)
    )
    if is_questionnaire(table) and is_background and mode in ("survey", "clusters", "missing"):
        return "It is background to the questionnaire's items."
    return f"This page fits {_FITTED_DATA[mode]}."
