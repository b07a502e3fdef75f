"""Regular expressions for numbers, dates and missing values, valid in both `re` and RE2."""

import re

_NO_BREAK_SPACE = "[\u00a0\u202f\u2009]"
_SPACE = f"(?: |{_NO_BREAK_SPACE})"
GROUPING_MARK = f"{_SPACE}|['’]"
"""Thousands separators that are never decimal marks."""
_PADDING = f"{_SPACE}*"
_MAX_NUMBER_LENGTH = 400


def _build_digits_pattern(decimal: str, thousands: str) -> str:
    """Match digits, optionally grouped in threes or in the Indian style, and a fraction."""
    integers = [
        f"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+"
        for mark in (thousands, " ", _NO_BREAK_SPACE, "['’]")
    ]
    if thousands == ",":
        integers.append("[1-9][0-9]?(?:,[0-9][0-9])+,[0-9]{3}")
    integer = "|".join(["[0-9]+", *integers])
    return f"(?:(?:{integer})(?:{decimal}[0-9]*)?|{decimal}[0-9]+)(?:[eE][-+]?[0-9]+)?"


DIGITS = {".": _build_digits_pattern(r"\.", ","), ",": _build_digits_pattern(",", r"\.")}
"""An unsigned number, by decimal mark."""
AMBIGUOUS_DIGITS = "[1-9][0-9]{0,2}[.,][0-9]{3}"
"""Digits such as 3.750, whose mark may separate decimals or thousands."""
PLAIN_DECIMAL = "-?[0-9]+[.,][0-9]+"
PLAIN_NUMBER = "-?[0-9]+(?:[.,][0-9]+)?"
INFINITY = "(?i:inf|infinity|∞)"
MINUS = "[-−–]"

CURRENCY = (
    r"(?:US|AU|CA|NZ|HK|[ACRS])?\$|[€£¥￥₹₽₩₺₪₫₴฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK"
    r"|PLN|BRL|RUB|kr\.?|zł|Kč|Ft|Fr\.|Rs\.?|руб\.?|元|円"
)
UNIT = (
    "%|％|‰|°[CF]?|[kcmµμn]?m[²³23]?|[kmµμ]?g|[mµμd]?[lL]|m?s|sec|min|h|hrs?|lbs?|oz|ft|in|mi"
    "|[kM]?(?:Hz|W|Wh|Pa|J)|kcal|mmHg|bpm|ppm|km/h|m/s|mph|mg/d?[lL]|mmol/[lL]|years?|yrs?|days?"
)
MAGNITUDES = {
    **dict.fromkeys(["k", "K", "Tsd.", "thousand"], 1e3),
    **dict.fromkeys(["M", "MM", "mn", "Mio.", "Mio", "million"], 1e6),
    **dict.fromkeys(["B", "bn", "Bn", "Mrd.", "Mrd", "billion"], 1e9),
    **dict.fromkeys(["T", "tn", "trillion"], 1e12),
}
MAGNITUDE = "|".join(re.escape(suffix) for suffix in sorted(MAGNITUDES, key=len, reverse=True))
DEBIT, CREDIT = r"D[Rr]\.?", r"C[Rr]\.?"
FLAG = r" [bcdefnpruz]{1,3}| [EPR]| ?\([a-z]{1,3}\)| ?\[[a-z]{1,3}\]| ?[*†‡]{1,3}"
"""A footnote mark after a number, as statistical offices write them: `60.8 b`, `4.1*`."""
PREFIX = rf"(?:['(+]|{MINUS})?{_PADDING}(?:(?:{CURRENCY}|%){_PADDING})?(?:\(|{MINUS})?"
SUFFIX = (
    rf"\)?(?:{_PADDING}(?:{MAGNITUDE}))?(?:{_PADDING}(?:{CURRENCY}|{UNIT}))?\)?"
    rf"(?:-|{_PADDING}(?:{DEBIT}|{CREDIT})|{FLAG})?"
)
NUMBER = f"{PREFIX}(?:{DIGITS['.']}|{DIGITS[',']}|{INFINITY}){SUFFIX}"
"""A formatted number: `(1,200.50)`, `−3 %`, `4,50 €`, `12 kg`, `1.2M`, `66.33 DR`."""
CENSORED_NUMBER = "[<>≤≥~≈]=? ?-?[.,]?[0-9].*"
"""A reading outside an instrument's range, such as `<50`."""
SCORE = r"(?P<points>[0-9]+(?:[.,][0-9]+)?) ?(?:/|of|out of) ?(?P<maximum>[0-9]{1,3})(?:[.,]0+)?"
"""Points out of a maximum, such as `18 / 20`."""
SPREADSHEET_ERROR = "#[A-ZА-Я/0]+[!?]"
"""An error value such as #DIV/0!."""

TOSS_SEQUENCE = r"(?i:[HT](?:[ ,;-]*[HT])*|[01](?:[ ,;]*[01])*)"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
WEEKDAY = r"(?i:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )"
DATE = (
    rf"{WEEKDAY}?"
    r"(?i:(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?|\d{4}-\d\d|\d\d?/\d{4}"
    rf"|(?:\d\d?[- ])?{_MONTH}[- ](?:\d\d?,? )?\d\d(?:\d\d)?)(?:[T ,]+\d\d?:\d\d.*)?"
    r"|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?|\d{4}[- ]?[qw]\d\d?)"
)
COLON_DURATION = r"[0-9]{1,4}:[0-5][0-9](?::[0-5][0-9])?(?:[.,][0-9]+)?"
UNIT_DURATION = (
    r"(?i:(?:PT?)?(?:[0-9]+(?:\.[0-9]+)? ?"
    r"(?:d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?),? ?){1,4})"
)
"""A duration such as `1h 20m`, `45 min` or `PT1H20M`."""


def _expand_cases(*words: str) -> frozenset[str]:
    return frozenset(
        variant for word in words for variant in (word, word.lower(), word.upper(), word.title())
    )


MISSING_WORDS = _expand_cases(
    "", "NA", "N/A", "#N/A", "<NA>", "NaN", "null", r"\N", "-", "--", "–", "—", "?", "."
)
"""Missing values in any column."""
NUMERIC_MISSING_WORDS = MISSING_WORDS | _expand_cases(
    *("none", "nil", "missing", "unknown", "(blank)", "n.a.", "n.a", "k.A.", "n.v.", "#NV", "#N/D"),
    *("н/д", "#Н/Д", "-NaN", "..", "...", "…", "---", "−", "??", "???", ":", ": c", ": u", ": z"),
)
"""Missing values in a numeric column. In a text column, `none` or `unknown` is a category."""

NON_ASCII_DIGIT = "[０-９٠-٩۰-۹]"
ASCII_DIGIT_TABLE = str.maketrans(
    "０１２３４５６７８９٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹．，－＋％٫", "0123456789" * 3 + ".,-+%."
)

_NUMBER = re.compile(NUMBER)


def is_number(cell: str) -> bool:
    if len(cell) >= _MAX_NUMBER_LENGTH:
        return False
    return _NUMBER.fullmatch(cell.translate(ASCII_DIGIT_TABLE)) is not None
