"""The sentences of the methods paragraph, and the account of the rows that were used."""

from em.analysis.base import Analysis
from em.analysis.spec import Acceleration
from em.data import Table
from em.data.reading.grid import quote
from em.formatting import format_count, quote_name
from em.limits import MAX_COLUMNS
from em.reports.blocks import Block, TextBlock
from em.reports.numbers import get_compared_noun
from em.reports.parameters import describe_interval_method
from em.text import format_list
from em.version import __version__

ACCELERATION_TITLES: dict[Acceleration, str] = {
    "auto": "Automatic",
    "none": "None (textbook EM)",
    "aitken": "Aitken",
    "newton": "Newton-Raphson",
    "squarem": "SQUAREM",
    "anderson": "Anderson",
    "px": "PX-EM",
}


def describe_model(analysis: Analysis) -> str:
    fit, model = analysis.fit, analysis.fit.model
    features = model.describe_options()
    if model.has_groups:
        features.insert(
            0, format_count(model.k, "component" if fit.component_groups else analysis.noun)
        )
    title = f"{model.title} with {format_list(features)}" if features else model.title
    headings = (quote_name(analysis.profiles.format_heading(column)) for column in fit.columns)
    return (
        f"We fitted {title} to {format_list(headings, MAX_COLUMNS)} ({fit.n_rows:,.0f} rows) by "
        "maximum likelihood, using the EM algorithm."
    )


def describe_data(analysis: Analysis) -> list[str]:
    fit, selection, sentences = analysis.fit, analysis.selection, []
    if selection.frequency:
        sentences.append(f"Each row counted as often as “{selection.frequency}” states.")
    if selection.sampling_weight:
        sentences.append(f"Rows were weighted by “{selection.sampling_weight}”, scaled to mean 1.")
    if selection.exposure:
        sentences.append(f"Rates are per unit of “{selection.exposure}”.")
    if selection.time:
        sentences.append(f"Rows were put in order of “{selection.time}”.")
    if selection.sequence:
        sentences.append(f"Each value of “{selection.sequence}” was a separate sequence.")
    if fit.row_weights @ fit.data[list(fit.columns)].isna().any(axis=1).to_numpy():
        sentences.append(
            "Missing cells were handled within EM, assuming they are missing at random."
        )
    if analysis.inputs.censored and analysis.inputs.spec.use_censoring:
        sentence = "Values beyond a limit of measurement were treated as censored"
        if all(
            fit.data[name].dtype.kind == "f"
            for name in analysis.inputs.censored
            if name in fit.data
        ):
            sentence += ", by stochastic EM; intervals rest on its last draw"
        sentences.append(f"{sentence}.")
    for count, noun in (len(fit.set_aside), "row"), (len(fit.outlier_cells), "cell"):
        if count:
            sentences.append(f"We set aside {format_count(count, f'grossly outlying {noun}')}.")
    return sentences


def describe_selection(analysis: Analysis) -> list[str]:
    tables, sentences = analysis.comparison.tables, []
    if tables and analysis.is_count_automatic:
        max_k, noun = (
            max(table["k"].max() for table in tables.values()),
            get_compared_noun(analysis),
        )
        sentences.append(f"The number of {noun} was chosen by BIC, from 1 to {max_k}.")
    if len(tables) > 1:
        sentences.append(f"The form of the model was chosen by BIC among {len(tables)}.")
    return sentences


def describe_run(analysis: Analysis) -> list[str]:
    run, spec = analysis.run, analysis.inputs.spec
    if spec.start:
        origin = f"One run was made from a {'given' if spec.start.values else 'random'} start"
    else:
        starts = run.search.starts if run.search else 1
        origin = f"The best run of {starts:,} starts was kept" if starts > 1 else "One run was made"
        if run.search and not run.search.agreed:
            origin += " and improved by split-and-merge moves"
    ending = "converged" if run.converged else "stopped, before convergence,"
    sentences = [f"{origin}; it {ending} after {format_count(run.n_iter, 'iteration')}."]
    if run.model.monte_carlo:
        sentences.append(
            f"The E-step was simulated (Monte Carlo EM, finally with {run.trace[-1].draws:,} draws "
            "per gap)."
        )
        if run is not analysis.fit:
            sentences.append("The estimates reported were then finished by exact EM.")
    elif spec.accelerate not in ("auto", "none"):
        sentences.append(f"EM was accelerated by {ACCELERATION_TITLES[spec.accelerate]}.")
    elif any(step.kind == "jump" for step in run.trace):
        sentences.append("EM was accelerated by extrapolation that never lowers the likelihood.")
    return sentences


def describe_result(analysis: Analysis) -> list[str]:
    fit = analysis.fit
    sentences = [
        f"The log-likelihood is {fit.loglik:,.3f} with {fit.n_params} free parameters "
        f"(BIC {fit.bic:,.2f})."
    ]
    if analysis.intervals:
        method = describe_interval_method(analysis)
        sentences.append(f"Standard errors and 95% intervals are from {method}.")
    seed = analysis.inputs.spec.seed
    return [*sentences, f"The software was EM Lab {__version__}, with seed {seed}."]


def describe_source(table: Table) -> str:
    """Return which data this is, and whose."""
    return {"example": "Example: ", "generated": ""}.get(table.origin, "Your data: ") + table.name


def format_data_line(analysis: Analysis) -> str:
    """Return the source of the data, and how much of it was used."""
    fit, search = analysis.fit, analysis.run.search
    is_pooled = len(fit.data) < (analysis.inputs.rows.fit_indices >= 0).sum()
    parts = [
        describe_source(analysis.table),
        f"{fit.n_rows:,.0f} {'batches' if is_pooled else 'rows'} used",
    ]
    if outlier_count := len(fit.set_aside) + len(fit.outlier_cells):
        parts.append(f"{format_count(outlier_count, 'wild value')} set aside")
    if fit.left_out:
        parts.append(f"{format_count(len(fit.left_out), 'column')} left out")
    if search and search.agreed and analysis.group_count > 1:
        parts.append(f"{format_count(search.agreed, 'start')} reached this answer")
    if not analysis.run.converged and not analysis.inputs.spec.iterations:
        parts.append("not converged")
    return " · ".join(parts)


def describe_rows_used(analysis: Analysis) -> list[Block]:
    """Return where the rows came from, and all that was left out or read differently."""
    table, fit = analysis.table, analysis.fit
    used_count = int((analysis.inputs.rows.to_table_order(fit.row_weights, 0) > 0).sum())
    usage = f"{used_count:,} of its {len(table.frame):,} rows were used"
    if analysis.selection.frequency:
        usage += f", standing for {fit.n_rows:,.0f}"
    lines = [f"{describe_source(table)}. {usage}.", table.description, table.credit]
    lines += [*map(str, analysis.notices), *list_shareable_notes(analysis)]
    return [TextBlock(line) for line in lines if line]


def list_shareable_notes(analysis: Analysis) -> list[str]:
    """Return the reader's notes, less those that may quote a cell outside the used columns."""
    table, roles = analysis.table, analysis.inputs.spec.roles
    notes = []
    for note in table.notes:
        named_roles = {role for column, role in roles.items() if quote(column) in note}
        if "“" not in note or (named_roles and named_roles.isdisjoint(("id", "ignored"))):
            notes.append(note)
    if table.reading and (excluded := table.reading.excluded_rows):
        numbers = format_list([row.row_number for row in excluded])
        notes.append(f"Rows of the file that were not read as data: {numbers}.")
    return notes
