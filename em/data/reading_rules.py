"""The reading decisions that a saved model applies to new rows."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from em.data.metadata import ColumnType, MissingCode
from em.data.preparation import Preparation, prepare_table
from em.data.scale_scores import ScaleScore
from em.data.series import is_integer_valued, is_numeric
from em.data.table import Table


@dataclass(frozen=True)
class ReadingRules:
    """How a table's columns were read and prepared, stated so that no detection is needed.

    Attributes:
        preparation: The user's preparation, completed with what the reader detected.
        fixed_code_columns: The columns whose codes the user set, so that no others are added.
        decimal: The decimal mark of the file, if its numbers showed one.
    """

    preparation: Preparation = field(default_factory=Preparation)
    fixed_code_columns: tuple[str, ...] = ()
    decimal: str | None = None


def extract_reading_rules(table: Table, columns: Collection[str]) -> ReadingRules:
    """Return the rules for `columns` of `table`, and for the columns they are prepared from."""
    given = table.preparation or Preparation()
    source = table.source or table
    required = {*columns, *(row_filter.column for row_filter in given.row_filters)}
    scores: list[ScaleScore] = []
    for score in reversed(given.scale_scores):
        if score.name in required:
            required.update(score.items)
            scores.insert(0, score.resolve(table.frame))
    names = [name for name in source.frame.columns if name in required]
    metadata = {name: table.get_metadata(name) for name in names}
    column_types: dict[str, ColumnType] = {
        name: table.kinds[name] if table.kinds[name] in ("rating", "duration") else "measurement"
        for name in names
        # The values of these were converted from text, which a few rows may not reveal.
        if is_numeric(table.frame[name]) and name in table.original_cells
    }
    preparation = Preparation(
        blank_values={n: m.blank_value for n, m in metadata.items() if m.blank_value is not None},
        value_labels={
            name: tuple(found.value_labels.items())
            for name, found in metadata.items()
            if found.value_labels
        },
        column_types=column_types
        | {
            name: table.kinds[name]
            for name, found in metadata.items()
            if found.value_labels and table.kinds[name] in ("rating", "category")
        },
        missing_codes={
            name: codes
            for name in names
            if (codes := _list_codes(table, name, given)) or name in given.missing_codes
        },
        scale_scores=tuple(scores),
        row_filters=given.row_filters,
    )
    decimal = None
    if source.reading and source.reading.separator is not None:
        floats = source.frame.select_dtypes("float")
        if not all(is_integer_valued(column) for _, column in floats.items()):
            decimal = source.reading.decimal
    return ReadingRules(preparation, tuple(n for n in given.missing_codes if n in names), decimal)


def apply_reading_rules(table: Table, rules: ReadingRules) -> Table:
    """Return `table` prepared by `rules`. Codes that are evident in `table` itself are kept too."""
    source = table.source or table
    codes = {
        name: saved
        if name in rules.fixed_code_columns
        else tuple(dict.fromkeys([*saved, *source.missing_codes.get(name, ())]))
        for name, saved in rules.preparation.missing_codes.items()
    }
    return prepare_table(source, replace(rules.preparation, missing_codes=codes))


def _list_codes(table: Table, name: str, given: Preparation) -> tuple[MissingCode, ...]:
    """Return the column's codes, and the table's other codes that lie far outside its range."""
    codes, values = table.missing_codes.get(name, ()), table.frame[name]
    if name in given.missing_codes or not table.missing_codes or not is_numeric(values):
        return codes
    low, high = float(values.min()), float(values.max())
    margin = (high - low) / 2
    others = [
        code
        for found in table.missing_codes.values()
        for code in found
        if not isinstance(code, str)
        and (code < low - margin or code > high + margin or code < 0 < low)
    ]
    return tuple(dict.fromkeys([*codes, *others]))
