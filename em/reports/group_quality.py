"""Which columns separate the groups, and how stable each group is."""

import numpy as np
import pandas as pd

from em.analysis.associations import get_associations
from em.analysis.base import Analysis
from em.engine.progress import Progress
from em.errors import DataError
from em.formatting import capitalize_first, format_percent, pluralize
from em.inference.stability import REPLICATE_COUNT, estimate_stability
from em.reports.blocks import (
    Block,
    CollapsibleBlock,
    DiagnosticResult,
    SlowCheck,
    TableBlock,
    TextBlock,
)
from em.text import format_list

STABLE_SIMILARITY = 0.75  # Hennig's threshold for the mean Jaccard similarity
MAX_TITLE_COLUMNS = 3


def build_ranking_blocks(analysis: Analysis) -> list[Block]:
    """Return the fitted columns in order of how much they separate the groups."""
    if not get_associations(analysis).has_groups or len(analysis.fit.marginals) < 2:
        return []
    fit, profiles = analysis.fit, analysis.profiles
    marginals = {fit.columns[marginal.column]: marginal for marginal in fit.marginals}
    ranked = profiles.rank_columns()
    separations = [profiles.compute_explained_fraction(marginals[name]) for name in ranked]
    frame = pd.DataFrame({"Column": map(str, ranked), "Separation": separations})
    note = (
        "Separation is the share of a column’s variation that lies between the "
        f"{pluralize(analysis.noun)} (R²)."
    )
    table = TableBlock("Which columns matter", frame, note, percent=("Separation",))
    leaders = ", ".join(frame["Column"][:MAX_TITLE_COLUMNS])
    return [CollapsibleBlock(f"Which columns matter most: {leaders}", [table])]


@SlowCheck
def check_stability(analysis: Analysis, progress: Progress) -> DiagnosticResult | None:
    if not get_associations(analysis).has_groups:
        return None
    noun = analysis.noun
    limits = f"that the {pluralize(noun)} are real. A large table can be cut stably at any place."
    try:
        similarities = estimate_stability(analysis.fit, progress)
    except DataError as error:
        line = f"The {pluralize(noun)} do not survive resampling."
        return DiagnosticResult(False, line, [TextBlock(str(error))], limits)
    frame = pd.DataFrame({capitalize_first(noun): analysis.names, "Stability": similarities})
    note = (
        f"Stability is how far a {noun} keeps the same rows when the model is refitted to "
        f"{REPLICATE_COUNT} resampled tables. {format_percent(STABLE_SIMILARITY)} is enough."
    )
    table = TableBlock(f"Stability of each {noun}", frame, note, None, ("Stability",), True)
    unstable = [analysis.names[i] for i in np.flatnonzero(similarities < STABLE_SIMILARITY)]
    lowest = format_percent(min(similarities.min(), 0.99))
    line = f"Every {noun} keeps its rows under resampling (stability {lowest} or more)."
    if unstable:
        verb = "changes" if len(unstable) == 1 else "change"
        line = f"{format_list(unstable)} {verb} under resampling (stability as low as {lowest})."
    return DiagnosticResult(not unstable, line, [table], limits)


def describe_quality_methods(analysis: Analysis) -> list[str]:
    if not get_associations(analysis).has_groups:
        return []
    sentence = f"Stability is the mean Jaccard similarity over {REPLICATE_COUNT} bootstrap refits"
    if len(analysis.fit.marginals) > 1:
        sentence += f", and columns were ranked by the variance that the {analysis.noun} explains"
    return [f"{sentence}."]
