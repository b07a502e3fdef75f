import numpy as np
import pytest
from scipy import stats

from em.inference.one_population import score_one_population

ROW_COUNT = 20_000
WEIGHTS = np.full(ROW_COUNT, 1 / ROW_COUNT)


@pytest.mark.parametrize("distribution", [stats.uniform(10, 40), stats.beta(1.5, 3, scale=7)])
def test_the_score_is_the_negative_entropy_of_independent_columns(distribution):
    values = distribution.rvs((ROW_COUNT, 2), random_state=0)
    expected = -2 * distribution.entropy()
    assert score_one_population(values, WEIGHTS) == pytest.approx(expected, abs=0.02)


def test_a_gaussian_copula_adds_its_mutual_information():
    scores = stats.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]]).rvs(ROW_COUNT, random_state=1)
    expected = -np.log(1 - 0.8**2) / 2
    assert score_one_population(stats.norm.cdf(scores), WEIGHTS) == pytest.approx(
        expected, abs=0.02
    )


def test_a_u_shape_is_not_one_population():
    values = stats.beta(0.3, 0.3).rvs((ROW_COUNT, 1), random_state=2)
    assert score_one_population(values, WEIGHTS) == pytest.approx(0, abs=0.01)
