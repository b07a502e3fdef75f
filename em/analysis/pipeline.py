"""`run_analysis`: the one way from a table to an answer, for pages, reports and Python callers."""

from functools import partial

from em.analysis.base import Analysis
from em.analysis.censoring import compute_with_censoring
from em.analysis.final_fit import compute_analysis
from em.analysis.modes.clusters import ClusterAnalysis
from em.analysis.modes.coins import CoinAnalysis, CountAnalysis
from em.analysis.modes.custom import CustomModelAnalysis
from em.analysis.modes.missing import MissingValueAnalysis
from em.analysis.modes.sequences import SequenceAnalysis
from em.analysis.modes.survey import SurveyAnalysis
from em.analysis.preparation import TableSource, apply_preparation, restore_filtered_rows, to_table
from em.analysis.roles import make_roles, resolve_selection
from em.analysis.spec import AnalysisSpec
from em.data import MODES, Mode, Selection, Table, rank_modes, select_columns
from em.engine.progress import Progress, ignore_progress
from em.errors import DataError

ANALYSIS_CLASSES: dict[Mode, type[Analysis]] = {
    "coins": CoinAnalysis,
    "counts": CountAnalysis,
    "missing": MissingValueAnalysis,
    "clusters": ClusterAnalysis,
    "survey": SurveyAnalysis,
    "sequences": SequenceAnalysis,
}


def run_analysis(
    table: TableSource, spec: AnalysisSpec | None = None, *, progress: Progress | None = None
) -> Analysis:
    """Analyse a table as the app does.

    Args:
        table: A Table, a DataFrame or the path of a file.
        spec: The settings. Whatever it leaves out is decided from the table.
        progress: Called as `progress(fraction, text)`. It may raise to cancel.

    Raises:
        DataError: If the table cannot be read, or cannot be analysed with these settings.
    """
    table, spec = apply_preparation(to_table(table), spec or AnalysisSpec())
    analysis_class, selection, spec = _resolve(table, spec)
    inputs = analysis_class.prepare_inputs(table, selection, spec)
    progress = progress or ignore_progress
    compute = partial(compute_analysis, analysis_class, progress=progress)
    return restore_filtered_rows(compute_with_censoring(compute, inputs, progress))


def resolve_spec(table: Table, spec: AnalysisSpec) -> AnalysisSpec:
    """Return `spec` with the mode, every column's role, and the defaults that need no fit."""
    return _resolve(*apply_preparation(table, spec))[2]


def _resolve(table: Table, spec: AnalysisSpec) -> tuple[type[Analysis], Selection, AnalysisSpec]:
    mode = spec.mode or ("clusters" if spec.model else _recommend_mode(table))
    selection = resolve_selection(table, mode, spec)
    roles = make_roles(table, selection)
    roles |= {name: role for name, role in spec.roles.items() if roles[name] in ("id", "ignored")}
    spec = spec.replace(mode=mode, roles=roles, coin_layout=selection.coins)
    analysis_class = CustomModelAnalysis if spec.model else ANALYSIS_CLASSES[mode]
    return analysis_class, selection, analysis_class.apply_defaults(table, selection, spec)


def _recommend_mode(table: Table) -> Mode:
    for mode in (*rank_modes(table), *MODES):
        if select_columns(table, mode):
            return mode
    raise DataError("No column holds numbers, runs of tosses or answers to fit.", parameter="table")
