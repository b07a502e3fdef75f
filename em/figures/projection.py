"""The one or two axes on which a fit of measurements is drawn."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from em import Predictor
from em.engine.cells import SCALES
from em.figures.animation import Axis
from em.text import truncate

# The user's own columns are easier to read than blends, so a pair of them is drawn if it keeps
# this share of the best plane's separation, measured as −log(Wilks' lambda).
MIN_PAIR_SEPARATION = 0.8
RIDGE = 1e-9  # on the correlation matrix
VARIANCE_WEIGHT = 1e-3  # of the total variance, which orients the axes that no separation does
MAX_TITLE_COLUMN_LENGTH = 20


@dataclass(frozen=True)
class Projection:
    """A linear map from the fitted columns to the axes: coordinates = (x − centre) · basis.

    Attributes:
        names: The title of each axis.
        scales: The scale of each axis, or None.
        centre: (column_count,).
        basis: (column_count, axis_count).
        column_indices: The column index of each axis; empty if the axes are blends of columns.
    """

    names: tuple[str, ...]
    scales: tuple[str | None, ...]
    centre: np.ndarray
    basis: np.ndarray
    column_indices: list[int] = field(default_factory=list)

    @property
    def titles(self) -> tuple[str, ...]:
        """What the coordinates are, such as "log of income"."""
        pairs = zip(self.names, self.scales, strict=True)
        return tuple(f"{scale} of {name}" if scale else name for name, scale in pairs)

    def build_axis(self, axis_index: int, limits: tuple[float, float]) -> Axis:
        """Return an axis whose ticks are in the table's units."""
        return Axis(limits, self.names[axis_index], scale=self.scales[axis_index])

    def project_points(self, values: np.ndarray) -> np.ndarray:
        """Project `values` (..., column_count)."""
        return (values - self.centre) @ self.basis

    def project_covariances(self, covariances: np.ndarray) -> np.ndarray:
        """Project `covariances` (..., column_count, column_count)."""
        return self.basis.T @ covariances @ self.basis

    def move_points(self, values: np.ndarray, targets: np.ndarray, sds: np.ndarray) -> np.ndarray:
        """Return `values` shifted by the fewest `sds` (column_count,) to project on `targets`."""
        inverse = np.linalg.pinv(self.basis * sds[:, None]) * sds
        return values + (targets[:, : len(self.names)] - self.project_points(values)) @ inverse


def format_column_title(fit: Predictor, column: Hashable) -> str:
    return f"{fit.scales[column]} of {column}" if column in fit.scales else str(column)


def invert_scale(values: np.ndarray, scale: str | None) -> np.ndarray:
    """Return `values` on the fitted `scale` in the table's units."""
    return SCALES[scale].back(values) if scale else values


def project_on_columns(fit: Predictor, columns: Sequence[Hashable]) -> Projection:
    indices, column_count = [fit.columns.index(column) for column in columns], len(fit.columns)
    return Projection(
        tuple(map(str, columns)),
        tuple(fit.scales.get(column) for column in columns),
        np.zeros(column_count),
        np.eye(column_count)[:, indices],
        indices,
    )


def find_separating_projection(
    fit: Predictor, values: np.ndarray, memberships: np.ndarray
) -> Projection:
    """Return the plane that best separates the groups: Fisher's, or a pair of columns that is
    nearly as good. With one group it is the plane of the first two principal components.

    Args:
        values: The rows on the fitted scale, (row_count, column_count), without NaN.
        memberships: (row_count, group_count).
    """
    centre, sds = values.mean(axis=0), values.std(axis=0)
    sds[sds == 0] = 1
    total, between = _compute_scatter_matrices((values - centre) / sds, memberships)
    whitening = np.linalg.inv(np.linalg.cholesky(total))
    criterion = between + VARIANCE_WEIGHT * total @ total / len(total)
    directions = whitening.T @ np.linalg.eigh(whitening @ criterion @ whitening.T)[1][:, [-1, -2]]

    if memberships.shape[1] > 1:
        pairs = np.transpose(np.triu_indices(len(total), 1))
        cells = pairs[:, :, None], pairs[:, None, :]
        separations = _compute_separation(total[cells], between[cells])
        best = _compute_separation(*(directions.T @ m @ directions for m in (total, between)))
        if separations.max() >= MIN_PAIR_SEPARATION * best:
            return project_on_columns(fit, [fit.columns[j] for j in pairs[separations.argmax()]])

    directions *= np.sign(directions[abs(directions).argmax(axis=0), [0, 1]])
    names = []
    for direction in directions.T:
        first, second = (
            truncate(str(fit.columns[j]), MAX_TITLE_COLUMN_LENGTH)
            for j in np.argsort(-abs(direction))[:2]
        )
        names.append(f"Blend, mostly {first} and {second}")
    return Projection(tuple(names), (None, None), centre, directions / sds[:, None])


def rank_separating_columns(values: np.ndarray, memberships: np.ndarray) -> list[int]:
    """Return the column indices by descending share of variance between groups. The arguments are
    those of `find_separating_projection`."""
    sds = values.std(axis=0)
    standardized = (values - values.mean(axis=0)) / np.where(sds > 0, sds, 1)
    between = _compute_scatter_matrices(standardized, memberships)[1]
    return np.argsort(-np.diag(between).round(9), kind="stable").tolist()


def _compute_scatter_matrices(
    standardized: np.ndarray, memberships: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the total and the between-group covariance matrices."""
    row_count, column_count = standardized.shape
    sums = memberships.T @ standardized
    means = sums / np.maximum(memberships.sum(axis=0), np.finfo(float).eps)[:, None]
    total = standardized.T @ standardized / row_count + RIDGE * np.eye(column_count)
    return total, means.T @ sums / row_count


def _compute_separation(total: np.ndarray, between: np.ndarray) -> np.ndarray:
    """Return −log(Wilks' lambda) of covariance matrices (..., 2, 2)."""
    return np.linalg.slogdet(total)[1] - np.linalg.slogdet(total - between)[1]
