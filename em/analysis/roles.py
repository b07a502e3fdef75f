"""Conversion between a spec's roles and the `Selection` of columns that a mode fits."""

from dataclasses import replace

from em.analysis.spec import AnalysisSpec, Role
from em.data import Mode, Selection, Table, select_columns
from em.errors import DataError

SINGLE_COLUMN_ROLES: tuple[Role, ...] = (
    "frequency",
    "sampling_weight",
    "exposure",
    "time",
    "sequence",
    "label",
)


def resolve_selection(table: Table, mode: Mode, spec: AnalysisSpec) -> Selection:
    """Return the default selection for `mode`, changed by the roles in `spec`."""
    for name in spec.roles:
        if name not in table.frame.columns:
            message = f"The table has no column “{name}”."
            raise DataError(message, parameter="roles", column=name)
    default = select_columns(table, mode) or Selection(())

    def list_columns(role: Role, default_names: tuple[str | None, ...]) -> tuple[str, ...]:
        kept = [name for name in default_names if name and name not in spec.roles]
        return (*kept, *(name for name, given in spec.roles.items() if given == role))

    single_columns = {}
    for role in SINGLE_COLUMN_ROLES:
        names = list_columns(role, ())
        if len(names) > 1 and role not in ("time", "sequence"):
            message = f"Only one column can be the {role}, not both “{names[0]}” and “{names[1]}”."
            raise DataError(message, parameter="roles", column=names[1])
        single_columns[role] = next(
            iter(names or list_columns(role, (getattr(default, role),))), None
        )

    columns = list_columns("indicator", default.columns)
    layout = spec.coin_layout or default.coins
    if mode == "coins" and layout and (spec.coin_layout or set(columns) == set(layout.columns)):
        columns = layout.columns
    elif mode == "coins" and layout:
        layout = replace(layout, columns=columns)
    return replace(
        default,
        columns=columns,
        covariates=list_columns("covariate", default.covariates),
        outcomes=list_columns("outcome", default.outcomes),
        coins=layout if mode == "coins" else None,
        emission=spec.emission or default.emission,
        **single_columns,
    )


def make_roles(table: Table, selection: Selection) -> dict[str, Role]:
    """Return a role for every column of `table`, with the indicators first and in order."""
    roles: dict[str, Role] = dict.fromkeys(selection.columns, "indicator")
    for role in SINGLE_COLUMN_ROLES:
        name = getattr(selection, role)
        if name in selection.columns and role != "label":
            raise DataError(
                f"“{name}” is chosen both as data and as the {role.replace('_', ' ')} column. "
                "Take it out of one of them.",
                parameter="roles",
                column=name,
            )
        if name:
            roles.setdefault(name, role)
    for name in selection.covariates:
        roles.setdefault(name, "covariate")
    for name in selection.outcomes:
        roles.setdefault(name, "outcome")
    for name, kind in table.kinds.items():
        roles.setdefault(name, "id" if kind == "id" else "ignored")
    return roles
