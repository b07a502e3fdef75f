"""Reusing a fit when only the roles that play no part in it have changed."""

from collections.abc import Hashable
from dataclasses import replace

from em.analysis.base import Analysis
from em.analysis.pipeline import resolve_spec
from em.analysis.roles import resolve_selection
from em.analysis.spec import UNFITTED_ROLES, AnalysisSpec
from em.data import Table


def make_fit_key(table: Table, spec: AnalysisSpec) -> Hashable:
    """Return a cache key that specs share if they differ only in `UNFITTED_ROLES`.

    `spec.roles` must hold a role for every column of `table`.
    """
    fitted_roles = {name: role for name, role in spec.roles.items() if role not in UNFITTED_ROLES}
    return table, spec.replace(roles=fitted_roles)


def apply_unfitted_roles(analysis: Analysis, table: Table, spec: AnalysisSpec) -> Analysis:
    """Return `run_analysis(table, spec)`, given an `analysis` with the same `make_fit_key`."""
    roles = resolve_spec(table, spec).roles
    if roles == analysis.inputs.spec.roles:
        return analysis
    new_spec = analysis.inputs.spec.replace(roles=roles)
    changed = resolve_selection(table, analysis.mode, new_spec)
    selection = replace(analysis.selection, label=changed.label, outcomes=changed.outcomes)
    return replace(analysis, inputs=replace(analysis.inputs, spec=new_spec, selection=selection))
