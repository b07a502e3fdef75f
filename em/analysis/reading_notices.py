"""Notices on how the table was read and prepared, where that bears on the answer."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from em.analysis.notices import Action, Notice
from em.data import Preparation, Table
from em.data.metadata import MissingCode
from em.data.missing_codes import describe_missing_codes, describe_suspected_codes

if TYPE_CHECKING:
    from em.analysis.base import Analysis


def list_reading_notices(analysis: Analysis) -> Iterator[Notice]:
    table, selection = analysis.table, analysis.selection
    preparation = table.preparation or Preparation()
    columns = {*selection.columns, *selection.covariates, *selection.outcomes}
    columns.update(item for score in preparation.scale_scores for item in score.items)
    yield from list_code_notices(table, columns)
    if preparation.row_filters:
        text = preparation.describe()[-1]
        yield Notice(
            text, Action("Use all rows", "preparation", replace(preparation, row_filters=()))
        )
    if table.reading and table.reading.other_header_rows:
        row_number = table.reading.other_header_rows[0]
        yield Notice(f"A second table, from row {row_number} of the file, is not used.")


def list_code_notices(table: Table, columns: set[str]) -> Iterator[Notice]:
    """Yield the notices on missing-value codes in `columns`, each with an action to reverse it."""
    preparation = table.preparation or Preparation()

    def make_action(label: str, codes: Mapping[str, tuple[MissingCode, ...]]) -> Action:
        changed = replace(preparation, missing_codes={**preparation.missing_codes, **codes})
        return Action(label, "preparation", changed)

    if text := describe_missing_codes(table, columns):
        restored = {name: () for name in table.coded_cells if name in columns}
        yield Notice(text, make_action("Keep as values", restored))
    if text := describe_suspected_codes(table, columns):
        accepted = {
            name: (*table.missing_codes.get(name, ()), *codes)
            for name, codes in table.suspected_codes.items()
            if name in columns
        }
        yield Notice(text, make_action("Treat as gaps", accepted), is_important=True)
