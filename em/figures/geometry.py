"""Shapes as coordinate arrays. Leading axes, such as frames, pass straight through."""

import numpy as np
from numpy.typing import ArrayLike

type Outline = tuple[np.ndarray, np.ndarray]

_RELATIVE_ROUNDING_ERROR = 1e-13
_ANGLES = np.linspace(0, 2 * np.pi, 61)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def build_ellipse(
    means: ArrayLike, covariances: ArrayLike, share: float = 0.95, dof: ArrayLike | None = None
) -> Outline:
    """Return the ellipse that covers `share` of a bivariate normal, or of a Student t with `dof`.

    means (..., 2) and covariances (..., 2, 2) give x and y of shape (..., points). The circle is
    mapped by the symmetric square root, which unlike eigenvectors varies smoothly, so a tween
    between two ellipses does not spin. The root is the correlation matrix's, so that columns in
    very different units keep their precision.
    """
    covariances = np.asarray(covariances, dtype=float)
    sd = np.sqrt(np.diagonal(covariances, axis1=-2, axis2=-1))
    r = np.clip(covariances[..., 0, 1] / np.maximum(sd.prod(axis=-1), 1e-300), -1, 1)
    major, minor = np.sqrt(1 + r) / 2, np.sqrt(1 - r) / 2
    diagonal, off_diagonal = (major + minor)[..., None], (major - minor)[..., None]
    unit = np.stack(
        [
            diagonal * _CIRCLE[0] + off_diagonal * _CIRCLE[1],
            off_diagonal * _CIRCLE[0] + diagonal * _CIRCLE[1],
        ],
        axis=-2,
    )
    squared_radius = np.asarray(-2 * np.log1p(-share))
    if dof is not None:
        squared_radius = np.asarray(dof) * np.expm1(squared_radius / np.asarray(dof))
    radii = sd * np.sqrt(squared_radius)[..., None]
    points = np.asarray(means, dtype=float)[..., None] + radii[..., None] * unit
    return points[..., 0, :], points[..., 1, :]


def _join_pieces(*corners: ArrayLike) -> np.ndarray:
    """Return `corners`, each (..., pieces), as one line with a NaN after each piece."""
    stacked = np.stack(np.broadcast_arrays(*corners, np.nan), axis=-1)
    return stacked.reshape(*stacked.shape[:-2], -1)


def build_rectangles(
    left: ArrayLike, right: ArrayLike, bottom: ArrayLike, top: ArrayLike
) -> Outline:
    """Return closed rectangles as one line. The arguments broadcast to (..., rectangles)."""
    left, right, bottom, top = np.broadcast_arrays(*np.atleast_1d(left, right, bottom, top))
    return _join_pieces(left, right, right, left, left), _join_pieces(
        bottom, bottom, top, top, bottom
    )


def build_segments(x0: ArrayLike, x1: ArrayLike, y0: ArrayLike, y1: ArrayLike) -> Outline:
    """Return separate segments as one line. The arguments broadcast to (..., segments)."""
    x0, x1, y0, y1 = np.broadcast_arrays(*np.atleast_1d(x0, x1, y0, y1))
    return _join_pieces(x0, x1), _join_pieces(y0, y1)


def close_to_baseline(x: np.ndarray, y: np.ndarray, floor: float = 0.0) -> Outline:
    """Return the curve `y` (..., points) over `x` with both ends extended to `floor`."""
    pad_width = [(0, 0)] * (y.ndim - 1) + [(1, 1)]
    x = np.broadcast_to(x, y.shape)
    return np.pad(x, pad_width, mode="edge"), np.pad(y, pad_width, constant_values=floor)


def compute_axis_range(*values: ArrayLike, margin: float = 0.06) -> tuple[float, float]:
    """Return a range that holds all finite `values`, widened each way by the fraction `margin`."""
    pooled = np.concatenate([np.ravel(value) for value in values]).astype(float)
    pooled = pooled[np.isfinite(pooled)]
    low, high = (pooled.min(), pooled.max()) if len(pooled) else (0.0, 0.0)
    is_constant = high - low <= _RELATIVE_ROUNDING_ERROR * abs(high)
    padding = (abs(high) * margin or 1.0) if is_constant else (high - low) * margin
    return float(low - padding), float(high + padding)
