"""Little's (1988) test that values are missing completely at random.

If they are, the rows of every missing pattern have the same means. The statistic adds up each
pattern's squared Mahalanobis distance from the EM estimates, times its rows.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from em.engine.cells import Data
from em.engine.fitting import fit
from em.errors import DataError
from em.inference.hypothesis_tests import ChiSquared
from em.models.normal import Normal


def little_test(data: Data, weights: ArrayLike | None = None) -> ChiSquared:
    """Test `data` (rows, columns), which has NaN for a missing cell and frequencies `weights`."""
    normal = fit(Normal(), data, weights=weights)
    row_mask = normal.row_weights > 0
    values, frequencies = (
        normal.transform(normal.clean_data)[row_mask],
        normal.row_weights[row_mask],
    )
    patterns = list(np.packbits(np.isnan(values), axis=1).T)
    row_counts = pd.Series(frequencies).groupby(patterns).sum().to_numpy()
    sums = pd.DataFrame(values * frequencies[:, None]).groupby(patterns).sum(min_count=1).to_numpy()

    df = int((~np.isnan(sums)).sum()) - values.shape[1]
    if df == 0:
        raise DataError("Little's test needs rows that have some of the columns but not all.")
    means = sums / row_counts[:, None]
    centres = np.where(np.isnan(means), np.nan, normal.params.mean)
    distances = 2 * (normal.log_density(centres) - normal.log_density(means))
    return ChiSquared(max(0.0, float(row_counts @ distances)), df)
