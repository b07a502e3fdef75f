"""Seasonal cycles as sums of sinusoids."""

from typing import NamedTuple

import numpy as np

from em.engine.params import Array


class Season(NamedTuple):
    """A cycle of length `period`, in units of time, with `harmonic_count` harmonics.

    With a `resolution`, the cycle is constant over each interval of that length, as a pattern of
    weekdays is in hourly data.
    """

    period: float
    harmonic_count: int = 1
    resolution: float = 0

    def list_term_labels(self) -> list[str]:
        return [
            f"{function}, period {self.period / harmonic:.5g}"
            for harmonic in range(1, self.harmonic_count + 1)
            for function in ("cosine", "sine")
        ]

    def compute_terms(self, times: Array) -> Array:
        """Return the cosine and sine of each harmonic, shape (2 × harmonic_count, steps)."""
        if self.resolution:
            times = times - times % self.resolution
        harmonics = np.arange(1, self.harmonic_count + 1)[:, None]
        angles = 2 * np.pi * harmonics * (times % self.period) / self.period
        return np.stack([np.cos(angles), np.sin(angles)], axis=1).reshape(-1, len(times))
