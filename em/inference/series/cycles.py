"""Finding seasonal cycles in the residuals of a series."""

import numpy as np

from em.engine.params import Array
from em.models.seasons import Season

MAX_HARMONIC_COUNT = 12
MIN_STEPS_PER_HARMONIC = 8
MIN_CYCLE_COUNT = 1.8  # that a series must span to show a period, or the shape of a cycle
OVERSAMPLING = 8
MAX_GRID_RATIO = 20  # of grid points to steps, beyond which times are too sparse for a periodogram
REFINEMENT_COUNT = 3


def compute_time_step(times: Array) -> float:
    """Return the median interval between distinct `times`."""
    intervals = np.diff(np.unique(times))
    return float(np.median(intervals)) if len(intervals) else 1.0


def find_strongest_period(times: Array, time_step: float, residuals: Array) -> float | None:
    """Return the period of the highest peak in the periodogram of `residuals` (d, steps)."""
    positions = np.round((times - times.min()) / time_step).astype(int)
    if positions.max() > MAX_GRID_RATIO * len(times):
        return None
    size = 2 ** int(OVERSAMPLING * (positions.max() + 1)).bit_length()
    gridded = np.array([np.bincount(positions, column / column.std()) for column in residuals])
    power = np.square(abs(np.fft.rfft(gridded, size))).sum(axis=0)
    frequencies = np.fft.rfftfreq(size, time_step)
    is_allowed = frequencies * np.ptp(times) >= MIN_CYCLE_COUNT
    if not is_allowed.any():
        return None
    return float(1 / frequencies[is_allowed][power[is_allowed].argmax()])


def extend_season(
    season: Season, times: Array, time_step: float, residuals: Array
) -> tuple[Season, float]:
    """Return `season` with the number of further harmonics that best explains `residuals`
    (d, steps), and the fall in BIC. `season` may have no harmonics yet."""
    step_count, present_count = len(times), season.harmonic_count
    nyquist_count = int(season.period / max(time_step, season.resolution) / 2 + 1e-6)
    max_count = min(MAX_HARMONIC_COUNT, nyquist_count, step_count // MIN_STEPS_PER_HARMONIC)
    if np.ptp(times) < MIN_CYCLE_COUNT * season.period:
        max_count = min(max_count, 1)
    if max_count <= present_count:
        return season, -np.inf
    terms = season._replace(harmonic_count=max_count).compute_terms(times)
    gram = terms @ terms.T + 1e-6 * step_count * np.eye(len(terms))
    # The Cholesky factor orthogonalizes the terms in order, so their contributions add up.
    contributions = np.square(np.linalg.solve(np.linalg.cholesky(gram), terms @ residuals.T))
    explained = contributions.cumsum(axis=0)[2 * present_count + 1 :: 2]
    ratios = np.maximum(1 - explained / np.square(residuals).sum(axis=1), 1e-12)
    added_counts = np.arange(1, len(ratios) + 1)
    penalties = 2 * added_counts * len(residuals) * np.log(step_count)
    gains = -step_count * np.log(ratios).sum(axis=1) - penalties
    best = gains.argmax()
    extended = season._replace(harmonic_count=present_count + int(added_counts[best]))
    return extended, float(gains[best])


def refine_period(season: Season, times: Array, responses: Array, nuisance: Array) -> Season:
    """Return `season` with the nearby period that best explains `responses` (d, steps), by least
    squares beside the `nuisance` regressors (p, steps)."""
    basis = np.linalg.qr(nuisance.T)[0]
    residuals = responses - responses @ basis @ basis.T

    def compute_log_residual(frequency: float) -> float:
        terms = season._replace(period=1 / frequency).compute_terms(times)
        terms -= terms @ basis @ basis.T
        products = terms @ residuals.T
        explained = (np.linalg.lstsq(terms @ terms.T, products)[0] * products).sum(axis=0)
        return np.log(np.maximum(np.square(residuals).sum(axis=1) - explained, 1e-300)).sum()

    frequency = 1 / season.period
    width = 1 / (OVERSAMPLING * np.ptp(times) * season.harmonic_count)
    for _ in range(REFINEMENT_COUNT):
        below, at, above = (compute_log_residual(frequency + sign * width) for sign in (-1, 0, 1))
        if (curvature := below - 2 * at + above) > 0:
            frequency += width * np.clip((below - above) / (2 * curvature), -2, 2)
        width /= 3
    return season._replace(period=float(1 / frequency))
