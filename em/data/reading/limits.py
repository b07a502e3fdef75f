"""Size limits on input files."""

from em.errors import DataError

MAX_FILE_BYTES = 200_000_000
MAX_UNPACKED_BYTES = 500_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_NON_DATA_ROWS = 1_000
"""Allowance for titles, headers and totals, before the data rows are known."""
BYTES_PER_NUMBER = 8


def check_file_size(byte_count: int) -> None:
    if byte_count > MAX_FILE_BYTES:
        raise DataError(
            "The file is over the limit of 200 MB. Remove columns or rows, or split it."
        )


def check_unpacked_size(byte_count: int) -> None:
    if byte_count > MAX_UNPACKED_BYTES:
        raise DataError(
            "The file unpacks to more than the limit of 500 MB. Remove the sheets, columns or "
            "stray far-off cells that you do not need, or save the table as CSV."
        )


def check_shape(row_count: int = 0, column_count: int = 0) -> None:
    if row_count > MAX_ROWS:
        raise DataError("The table is over the limit of 5 million rows. Use a sample of them.")
    if column_count > MAX_COLUMNS:
        raise DataError(
            f"The table has {column_count:,} columns, over the limit of 2,000. Remove some, or "
            "transpose the table so that each case is a row."
        )


def check_declared_shape(row_count: int, column_count: int) -> None:
    """Check the shape that a binary file's header declares, before its values are decoded."""
    check_shape(row_count, column_count)
    check_unpacked_size(BYTES_PER_NUMBER * row_count * column_count)
