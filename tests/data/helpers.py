"""Helpers that build small files and inspect tables."""

import io
from pathlib import Path

import pandas as pd

from em.data import read_table

FILES = Path(__file__).parent / "files"
CLEAN = {
    "height": [170.5, 182.0, 158.25, 165.1, 190.3, 174.8],
    "weight": [65.2, 80.75, 52.4, 58.0, 91.6, 70.35],
}


def read_content(content, **options):
    data = content.encode() if isinstance(content, str) else content
    return read_table(io.BytesIO(data), **options)


def read_columns(columns, **options):
    """Write {name: values} as CSV and read it back."""
    return read_content(pd.DataFrame(columns).to_csv(index=False), **options)


def get_cells(table):
    """Return the frame as {name: values}, with None for a missing value."""
    return {
        name: [None if pd.isna(value) else value for value in column]
        for name, column in table.frame.items()
    }


def has_note(table, *parts):
    """Return whether one note holds all of the parts."""
    return any(all(part in note for part in parts) for note in table.notes)


def build_workbook(sheets, kind="xlsx"):
    """Return the bytes of a workbook with the given {sheet name: rows}."""
    file = io.BytesIO()
    if kind == "xls":
        import xlwt

        book = xlwt.Workbook()
        for name, rows in sheets.items():
            sheet = book.add_sheet(name)
            for i, row in enumerate(rows):
                for j, cell in enumerate(row):
                    sheet.write(i, j, cell)
        book.save(file)
    else:
        with pd.ExcelWriter(file, engine={"xlsx": "openpyxl", "ods": "odf"}[kind]) as writer:
            for name, rows in sheets.items():
                frame = pd.DataFrame([dict(enumerate(row)) for row in rows], dtype=object)
                frame.to_excel(writer, sheet_name=name, header=False, index=False)
    return file.getvalue()
