"""Random number generators from a user's seed."""

import numpy as np
from numpy.random import Generator

from em.errors import DataError

STREAM_ID = 1977


def make_rng(seed: int) -> Generator:
    """Return a generator that is independent of `default_rng(seed)`.

    Otherwise a table simulated with that seed would share its random numbers with its own
    bootstrap, which would then resample by component.
    """
    if not isinstance(seed, int | np.integer) or seed < 0:
        message = f"The seed must be a whole number, 0 or more, got {seed!r}."
        raise DataError(message, parameter="seed", value=seed)
    return np.random.default_rng([seed, STREAM_ID])
