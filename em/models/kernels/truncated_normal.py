"""The normal distribution restricted to an interval."""

import numpy as np
from scipy.special import ndtr, ndtri

from em.engine.params import Array

MIN_PROBABILITY = 1e-300
MAX_PROBABILITY = 1 - 1e-16


def compute_truncated_quantiles(
    means: Array, deviations: Array, lower: Array, upper: Array, levels: Array
) -> tuple[Array, Array]:
    """Return quantiles of N(`means`, `deviations`²) restricted to [`lower`, `upper`], and the
    probability of that interval. All arguments broadcast; uniform `levels` give random draws.

    Φ is accurate only in its lower tail, so an interval with `lower` above the mean is mirrored,
    and its `levels` count from `upper`.
    """
    scales = np.where(lower > means, -deviations, deviations)
    first, second = ndtr((lower - means) / scales), ndtr((upper - means) / scales)
    masses = abs(second - first)
    probabilities = np.minimum(first, second) + levels * masses
    quantiles = means + scales * ndtri(probabilities.clip(MIN_PROBABILITY, MAX_PROBABILITY))
    return np.minimum(np.maximum(quantiles, lower), upper), np.maximum(masses, MIN_PROBABILITY)
