import numpy as np
import pandas as pd

from em.inference.column_scales import choose_column_scales


def test_only_skewed_populations_get_a_log_scale():
    rng = np.random.default_rng(0)
    with_zeros = rng.lognormal(3, 1, 600)
    with_zeros[:6] = 0
    frame = pd.DataFrame(
        {
            "log_normal": rng.lognormal(3, 0.8, 600),
            "few_zeros": with_zeros,
            "normal": rng.normal(50, 5, 600),
            "small_high_group": np.r_[rng.normal(10, 2.5, 500), rng.normal(25, 2.5, 100)],
            "typo": np.r_[rng.normal(70, 10, 599), 790],
            "negative": rng.lognormal(3, 0.8, 600) - 20,
            "rating": rng.choice(5, 600, p=[0.6, 0.2, 0.1, 0.05, 0.05]) + 1,
            "empty": np.nan,
        }
    )
    assert choose_column_scales(frame) == {"log_normal": "log", "few_zeros": "arcsinh"}


def test_weights_count_as_repeated_rows():
    values = np.random.default_rng(1).lognormal(3, 0.8, 3000).round() + 1
    distinct, counts = np.unique(values, return_counts=True)
    assert choose_column_scales(pd.DataFrame({"x": distinct}), counts) == {"x": "log"}
