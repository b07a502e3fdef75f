"""The table that an analysis starts from, and the mapping of its result to the input's rows."""

from dataclasses import replace
from functools import cache
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError

from em.analysis.inputs import FitRows
from em.analysis.spec import AnalysisSpec
from em.data import Preparation, Table, prepare_table, read_table
from em.data.metadata import STORED_DURATION
from em.data.missing_codes import apply_detected_codes
from em.data.reading_rules import ReadingRules, extract_reading_rules
from em.engine.cells import to_frame
from em.engine.predictor import Predictor
from em.errors import DataError

if TYPE_CHECKING:
    from em.analysis.base import Analysis

type TableSource = Table | pd.DataFrame | str | PathLike[str]


def to_table(source: TableSource) -> Table:
    """Return `source` as a Table. In a DataFrame, as in a file, evident codes become missing."""
    if isinstance(source, Table):
        return source
    if isinstance(source, str | PathLike):
        return read_table(source)
    frame, metadata = to_frame(source).infer_objects(), {}
    for name in frame.select_dtypes("timedelta"):
        frame[name] = pd.to_timedelta(frame[name]).dt.total_seconds() / 60
        metadata[str(name)] = STORED_DURATION
    return apply_detected_codes(Table.of(frame, "Your table", "upload", metadata=metadata))


def apply_preparation(table: Table, spec: AnalysisSpec) -> tuple[Table, AnalysisSpec]:
    """Return the prepared table, and `spec` with its preparation resolved.

    If `spec.preparation` is None, a table that is already prepared keeps its own.
    """
    preparation = spec.preparation or table.preparation or Preparation()
    prepared = prepare_table(table, preparation)
    return prepared, spec.replace(preparation=prepared.preparation)


@cache
def _get_rules_adapter() -> TypeAdapter[ReadingRules]:
    return TypeAdapter(ReadingRules)


def get_reading_rules(model: Predictor) -> ReadingRules:
    """Return the rules that are stored in `model.preparation`."""
    try:
        return _get_rules_adapter().validate_python(model.preparation)
    except ValidationError as error:
        message = f"The model's reading rules are not valid. {error.errors()[0]['msg']}."
        raise DataError(message, parameter="preparation") from None


def _attach_reading_rules[A: Analysis](analysis: A) -> A:
    """Store the reading rules of the fit's columns in the fit, so that a saved model has them."""
    selection = analysis.selection
    columns = {*selection.columns, *selection.covariates, *filter(None, [selection.exposure])}
    rules = extract_reading_rules(analysis.table, columns)
    document = _get_rules_adapter().dump_python(rules, mode="json", exclude_defaults=True)
    # The fit is not copied, because that would discard its cached responsibilities.
    object.__setattr__(analysis.fit, "preparation", document)
    return analysis


def restore_filtered_rows[A: Analysis](analysis: A) -> A:
    """Return `analysis` in terms of the table with all its rows.

    Filtered rows have no fit row. The fit is given the table's reading rules.
    """
    inputs = analysis.inputs
    unfiltered, source_rows = inputs.table.unfiltered, inputs.table.source_rows
    if unfiltered is None or source_rows is None:
        return _attach_reading_rules(analysis)
    fit_indices = np.full(len(unfiltered.frame), -1)
    fit_indices[source_rows] = inputs.rows.fit_indices
    rows: FitRows = replace(
        inputs.rows, fit_indices=fit_indices, table_indices=source_rows[inputs.rows.table_indices]
    )
    censored = {
        name: cells.set_axis(source_rows[cells.index]) for name, cells in inputs.censored.items()
    }
    inputs = replace(inputs, table=unfiltered, rows=rows, censored=censored)
    return _attach_reading_rules(replace(analysis, inputs=inputs))
