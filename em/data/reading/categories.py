"""Normalising the spelling of categories."""

import unicodedata

import pandas as pd

from em.data.series import MAX_CATEGORIES, has_at_most_distinct

_SHORT_WORDS = ("no", "ja", "y", "n")


def normalize_spelling(word: str) -> str:
    """Return a key that is equal for `Yes`, `YES` and `yes.`."""
    normalized = " ".join(unicodedata.normalize("NFKC", word).replace("’", "'").split())
    folded = normalized.casefold().rstrip(".")
    # Case is significant in short codes, such as the genotypes Aa and aa.
    return folded if len(set(folded)) > 2 or folded in _SHORT_WORDS else normalized


def find_spelling_variants(values: pd.Series) -> dict[str, str]:
    """Map each variant spelling of a category to the most frequent spelling."""
    if not has_at_most_distinct(values, 2 * MAX_CATEGORIES):
        return {}
    canonical: dict[str, str] = {}
    variants = {}
    for word in map(str, values.value_counts().index):
        spelling = canonical.setdefault(normalize_spelling(word), word)
        if spelling != word:
            variants[word] = spelling
    return variants
