"""The visitor's own file: its bytes, its reading options, and the resulting table or error."""

import io
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import streamlit as st

from em.data import AmbiguousTable, Table, prepare_table, read_table
from em.data.table import Origin
from em.errors import DataError
from em.ui.table import get_current_table, get_source, set_table
from em.ui.workspace import get_state

CODE_PAGES = {
    "cp1252": ("Western European", ""),
    "cp1250": ("Central European", "pl cs sk hu sl hr ro sq bs"),
    "cp1251": ("Cyrillic", "ru uk be bg sr mk kk ky mn"),
    "cp1253": ("Greek", "el"),
    "cp1254": ("Turkish", "tr az"),
    "cp1255": ("Hebrew", "he"),
    "cp1256": ("Arabic", "ar fa ur"),
    "cp1257": ("Baltic", "lt lv et"),
    "cp1258": ("Vietnamese", "vi"),
    "cp874": ("Thai", "th"),
    "cp932": ("Japanese", "ja"),
    "cp949": ("Korean", "ko"),
    "cp950": ("Chinese, traditional", "zh-tw zh-hk zh-mo zh-hant"),
    "gb18030": ("Chinese, simplified", "zh"),
    "mac-roman": ("Western European, old Mac", ""),
    "cp850": ("Western European, DOS", ""),
}
"""Each code page's title, and the languages whose spreadsheet programs save in it."""
_UPLOAD_KEY, _PREPARED_KEY = "upload.last", "upload.prepared"


@dataclass(frozen=True)
class Upload:
    """One attempt to read a file, which gives either `table` or `problem`.

    Attributes:
        options: Keyword arguments of `read_table`.
        previous_table: The table that stayed current because the file could not be read.
        sheets: The workbook's sheets, from the last successful attempt.
    """

    data: bytes = field(repr=False)
    name: str
    origin: Origin
    options: dict[str, Any]
    table: Table | None = None
    problem: DataError | None = None
    previous_table: Table | None = None
    sheets: tuple[str, ...] = ()


def get_code_page(locale: str | None) -> str:
    """Return the code page for a browser language such as ru-RU."""
    tag = f"{locale or ''}-".lower()
    for page, (_, languages) in CODE_PAGES.items():
        if any(tag.startswith(f"{language}-") for language in languages.split()):
            return page
    return "cp1252"


def get_last_upload() -> Upload | None:
    """Return the visitor's latest file, even if they have since chosen an example."""
    return get_state().get(_UPLOAD_KEY)


def get_shown_upload() -> Upload | None:
    """Return the latest file, unless another table has been chosen since."""
    upload, current = get_last_upload(), get_current_table()
    if upload is None:
        return None
    if upload.table is None:
        return upload if current == upload.previous_table else None
    return upload if current is not None and get_source(current) == upload.table else None


def get_uploaded_table() -> Table | None:
    """Return the latest file's table, with the preparation that it had when last current."""
    upload, current = get_last_upload(), get_current_table()
    if upload is None or upload.table is None:
        return None
    if current is not None and get_source(current) == upload.table:
        get_state()[_PREPARED_KEY] = current
    return get_state().get(_PREPARED_KEY, upload.table)


def open_file(data: bytes, name: str, origin: Origin) -> None:
    """Read a new file and make it the current table."""
    get_state().pop(_PREPARED_KEY, None)
    _read_upload(Upload(data, name, origin, {"code_page": get_code_page(st.context.locale)}))


def reread_file(**options: Any) -> None:
    """Read the latest file again with `options` changed. Its preparation is kept where it fits."""
    if upload := get_last_upload():
        get_uploaded_table()
        _read_upload(replace(upload, options=upload.options | options))


def _read_upload(upload: Upload) -> None:
    file = io.BytesIO(upload.data)
    file.name = upload.name
    try:
        table = replace(read_table(file, **upload.options), origin=upload.origin)
    except DataError as error:
        # A copy, because the error's traceback would keep every cell of the file in memory.
        problem = (
            AmbiguousTable(error.question, error.option, error.readings)
            if isinstance(error, AmbiguousTable)
            else DataError(str(error))
        )
        upload = replace(upload, table=None, problem=problem, previous_table=get_current_table())
    else:
        sheets = table.reading.sheets if table.reading else ()
        upload = replace(upload, table=table, problem=None, previous_table=None, sheets=sheets)
        previous: Table | None = get_state().get(_PREPARED_KEY)
        if previous is not None and previous.preparation:
            with suppress(DataError):  # Another sheet or header row has other columns.
                table = prepare_table(table, previous.preparation)
        get_state()[_PREPARED_KEY] = table
        set_table(table)
    get_state()[_UPLOAD_KEY] = upload
