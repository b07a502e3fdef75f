"""What qualifies an answer: everything that was left out or reinterpreted on the user's behalf."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from em.engine.params import Array
from em.formatting import capitalize_first, format_count, format_number, quote_name
from em.text import format_list

if TYPE_CHECKING:
    from em.analysis.base import Analysis


@dataclass(frozen=True)
class Action:
    """A button that sets the spec's `field` to `value`. None restores the default."""

    label: str
    field: str
    value: Any = None


@dataclass(frozen=True)
class Notice:
    """`is_important` marks a notice that changes the meaning of the headline."""

    text: str
    action: Action | None = None
    is_important: bool = False

    def __str__(self) -> str:
        return self.text


def list_common_notices(analysis: Analysis) -> Iterator[Notice]:
    """Yield the notices that every mode can have."""
    yield from _describe_start(analysis)
    yield from _describe_censoring(analysis)
    yield from _describe_outliers(analysis)
    yield from _describe_selection(analysis)
    yield from _describe_exclusions(analysis)


def format_row_numbers(numbers: Array) -> str:
    return f"{'row' if len(numbers) == 1 else 'rows'} {format_list(np.sort(numbers))}"


def _describe_start(analysis: Analysis) -> Iterator[Notice]:
    start = analysis.inputs.spec.start
    if not start or start.is_textbook:
        return
    text = f"This is one run from {'your start' if start.values else 'a random guess'}."
    if shortfall := analysis.loglik_shortfall:
        text += f" It ends {format_number(shortfall)} below the best answer in log-likelihood."
    elif analysis.estimate.searched_fit:
        text += " It reaches the best answer."
    yield Notice(text, Action("Back to the best answer", "start"), is_important=True)


def _describe_censoring(analysis: Analysis) -> Iterator[Notice]:
    if not (censored := analysis.inputs.censored):
        return
    count = capitalize_first(format_count(sum(map(len, censored.values())), "cell"))
    columns, example = format_list(map(quote_name, censored)), next(iter(censored.values()))
    subject = f"{count} of {columns} give only a limit, such as “{example['text'].iloc[0]}”."
    if analysis.inputs.spec.use_censoring:
        text = f"{subject} The fit takes them to lie somewhere beyond it."
        yield Notice(text, Action("Treat as gaps", "use_censoring", False))
    else:
        text = f"{subject} They are treated as gaps, which biases the answer."
        yield Notice(text, Action("Use the limits", "use_censoring"), is_important=True)


def _describe_outliers(analysis: Analysis) -> Iterator[Notice]:
    fit = analysis.fit
    if analysis.inputs.spec.keep_outliers:
        text = "Wild rows are kept in this fit, and may bend it."
        yield Notice(text, Action("Set aside again", "keep_outliers"))
    cells = [
        f"row {analysis.get_row_numbers(row)} "
        f"({quote_name(column)} = {fit.data[column].iloc[row]:.12g})"
        for row, column in sorted([*fit.wild_in.items(), *fit.outlier_cells], key=lambda c: c[0])
    ]
    if cells:
        reason = f"fitting no {analysis.noun}" if analysis.has_groups else "far from all the others"
        doubt = "It may be a typing error" if len(cells) == 1 else "They may be typing errors"
        text = f"Set aside as {reason}: {format_list(cells)}. {doubt}."
        yield Notice(text, Action("Put back", "keep_outliers", True))


def _describe_selection(analysis: Analysis) -> Iterator[Notice]:
    if problem := analysis.comparison.next_count_problem:
        more = capitalize_first(format_count(analysis.group_count + 1, analysis.noun))
        yield Notice(f"{more} could not be compared with this answer. {problem}")


def _describe_exclusions(analysis: Analysis) -> Iterator[Notice]:
    fit = analysis.fit
    for name, reason in fit.left_out.items():
        yield Notice(f"Column “{name}” is left out: {reason}.")
    empty_rows = fit.empty_rows
    if fit.covariates is not None:
        is_incomplete = fit.covariates.iloc[empty_rows].isna().any(axis=1).to_numpy()
        if is_incomplete.any():
            rows = format_row_numbers(analysis.get_row_numbers(empty_rows[is_incomplete]))
            yield Notice(f"A covariate is missing in {rows}, which the fit leaves out.")
        empty_rows = empty_rows[~is_incomplete]
    if len(empty_rows):
        rows = format_row_numbers(analysis.get_row_numbers(empty_rows))
        yield Notice(f"There is nothing to fit in {rows}: {analysis.empty_row_reason}.")
