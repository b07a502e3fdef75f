"""The notice for categories that count once because another column implies them."""

from collections import defaultdict
from collections.abc import Iterator

from em.analysis.notices import Notice
from em.engine.cells import format_category
from em.engine.result import Fit
from em.formatting import quote_name
from em.text import format_list

MAX_NAMED_COLUMNS = 3


def describe_implied_categories(fit: Fit) -> Iterator[Notice]:
    """Yield one notice for each set of parent categories in `details["implications"]`."""
    names = [name for name in fit.columns if name in fit.categories]
    repeats = defaultdict(list)
    for column, category, parent, codes in fit.encoding.details.get("implications", []):
        labels = (format_category(fit.categories[names[parent]][code]) for code in codes)
        source = f"{quote_name(names[parent])} = {format_list(labels, conjunction='or')}"
        repeats[source].append((names[column], fit.categories[names[column]][category]))
    for source, cells in repeats.items():
        labels = (f"“{format_category(label)}”" for label in dict.fromkeys(c[1] for c in cells))
        answers = format_list(labels, MAX_NAMED_COLUMNS, conjunction="or")
        columns = format_list(map(quote_name, dict(cells)), MAX_NAMED_COLUMNS)
        yield Notice(f"{answers} in {columns} only repeats {source}, so it counts once.")
