"""Users' names and answers, truncated and listed to fit a chart or a sentence."""

import re
from collections.abc import Collection, Iterable
from itertools import takewhile

MIN_PREFIX_LENGTH = 3  # characters of a common prefix that are kept
MIN_SUFFIX_ROOM = 8  # characters reserved for the prefix, the ellipsis and the differing part


def format_list(
    items: Iterable[object], max_items: int = 8, conjunction: str = "and", total: int = 0
) -> str:
    """Return “a, b and c”, or “a, b and 5 more” past `max_items` or short of `total` items."""
    texts = [str(item) for item in items]
    total = max(total, len(texts))
    if total > min(max_items, len(texts)):
        texts = texts[: max_items - 1]
        texts.append(f"{total - len(texts):,} more")
    if len(texts) < 2:
        return "".join(texts)
    return f"{', '.join(texts[:-1])} {conjunction} {texts[-1]}"


def truncate(text: object, max_length: int = 18) -> str:
    text = str(text)
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def truncate_distinctly(names: Iterable[object], max_length: int = 18) -> list[str]:
    """Truncate each name to `max_length`. Names with a common prefix lose their middle instead,
    as in “Str…agree” and “Str…disagree”."""
    texts = [str(name) for name in names]

    def shorten(text: str) -> str:
        if len(text) <= max_length:
            return text
        others = (other for other in texts if other != text)
        common_length = max((_count_common_prefix(text, other) for other in others), default=0)
        if common_length < max_length - MIN_PREFIX_LENGTH:
            return truncate(text, max_length)
        word_start = text.rfind(" ", 0, common_length) + 1
        earliest_start = common_length - max(0, max_length - MIN_SUFFIX_ROOM)
        suffix = text[min(max(word_start, earliest_start), len(text) - 2) :]
        prefix = text[: max(MIN_PREFIX_LENGTH, max_length - 1 - len(suffix))]
        return truncate(f"{prefix}…{suffix}", max_length)

    return [shorten(text) for text in texts]


def split_at_word_boundaries(name: str) -> list[str]:
    """Split `name` where a line may break, as in bill_|length or Monthly|Charges."""
    return re.split(r"(?<=[\s_./-])(?=\D)|(?<=[a-z]{2})(?=[A-Z])", name)


def make_unique_name(name: str, existing_names: Collection[str]) -> str:
    """Return `name`, numbered if necessary to differ from `existing_names` in any case."""
    used = {other.casefold() for other in existing_names}
    candidates = (f"{name} ({n})" if n > 1 else name for n in range(1, len(used) + 2))
    return next(candidate for candidate in candidates if candidate.casefold() not in used)


def _count_common_prefix(first: str, second: str) -> int:
    matches = (a == b for a, b in zip(first, second, strict=False))
    return sum(takewhile(bool, matches))
