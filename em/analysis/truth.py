"""The parameters that generated a simulated table."""

from em.analysis.base import Analysis
from em.data import select_columns
from em.engine.params import Array


def get_known_truth(analysis: Analysis) -> dict[str, Array] | None:
    """Return the generating parameters, if they describe the fitted columns and this model."""
    table, fit = analysis.table, analysis.fit
    default = select_columns(table, analysis.mode) if table.truth else None
    if not table.truth or not default or fit.scales or fit.left_out:
        return None
    describes_columns = any(
        name in table.truth and (spec.units != "probability" or "column" in spec.axes)
        for name, spec in fit.parameter_specs.items()
    )
    is_same_columns = default.columns == analysis.selection.columns
    return dict(table.truth) if is_same_columns and describes_columns else None
