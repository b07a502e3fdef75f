"""A covariance matrix that the visitor types."""

from collections.abc import Sequence

from em import DataError, Normal
from em.ui.settings import Settings


def choose_known_covariance(
    settings: Settings, columns: Sequence[str], default: bool
) -> tuple[tuple[float, ...], ...] | None:
    """Return the matrix that the visitor typed for `columns`, or None if it is to be estimated."""
    help = "Hold the covariance matrix at values that you give, and estimate only the means."
    if not settings.choose_flag("Covariance is known", "known", default, help) or not columns:
        return None
    table, size = settings.table, len(columns)
    rows = [[float(i == j) for i in range(size)] for j in range(size)]
    has_default_columns = settings.get_default_selection("missing").columns == tuple(columns)
    if table.truth and "covariance" in table.truth and has_default_columns:
        rows = table.truth["covariance"].tolist()
    suggested = "\n".join("  ".join(f"{cell:.6g}" for cell in row) for row in rows)
    help = "One line for each chosen column, in order, with spaces between the numbers."
    lines = settings.enter_text("Covariance matrix", "matrix", suggested, help).strip().splitlines()
    try:
        return _parse_covariance(lines, size)
    except DataError as error:
        settings.problem = f"{error} It is under Advanced."
        return None


def _parse_covariance(lines: Sequence[str], size: int) -> tuple[tuple[float, ...], ...]:
    cells = [[cell.strip(",;").replace(",", ".") for cell in line.split()] for line in lines]
    try:
        matrix = tuple(tuple(map(float, row)) for row in cells)
    except ValueError:
        matrix = ()
    if len(matrix) != size or any(len(row) != size for row in matrix):
        raise DataError(
            f"The covariance matrix needs {size} lines of {size} numbers, with spaces between them."
        )
    Normal(known_covariance=matrix)  # Raises unless it is positive definite.
    return matrix
