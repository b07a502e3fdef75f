import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from em.inference.bch import (
    Classification,
    adjust_p_values,
    compute_equality_p_value,
    estimate_group_means,
)


def make_classification(responsibilities, frequencies=None, sampling_weights=None):
    ones = np.ones(len(responsibilities))
    return Classification(
        responsibilities,
        ones if frequencies is None else frequencies,
        ones if sampling_weights is None else sampling_weights,
    )


@given(st.integers(0, 1000), st.integers(2, 4))
def test_means_match_the_inverse_classification_matrix_weights(seed, group_count):
    rng = np.random.default_rng(seed)
    responsibilities = rng.dirichlet(np.full(group_count, 0.3), 200)
    values = rng.normal(size=200)
    assigned = np.eye(group_count)[responsibilities.argmax(axis=1)]
    error_matrix = responsibilities.T @ assigned / responsibilities.sum(axis=0)[:, None]
    weights = assigned @ np.linalg.inv(error_matrix)
    result = estimate_group_means(values, make_classification(responsibilities))
    assert result.estimates == pytest.approx(values @ weights / weights.sum(axis=0))


def test_certain_membership_gives_t_intervals():
    labels = np.repeat([0, 1], [12, 30])
    values = np.random.default_rng(0).normal(labels, 1)
    result = estimate_group_means(values, make_classification(np.eye(2)[labels]))
    expected = stats.ttest_1samp(values[:12], 0).confidence_interval()
    assert (result.low[0], result.high[0]) == pytest.approx(tuple(expected))


def test_group_without_events_gets_the_wilson_bound():
    labels = np.repeat([0, 1], [20, 30])
    values = (np.arange(50) > 40).astype(float)
    result = estimate_group_means(values, make_classification(np.eye(2)[labels]), True)
    expected = stats.binomtest(0, 20).proportion_ci(method="wilson")
    assert (result.low[0], result.high[0]) == pytest.approx(tuple(expected))


def test_group_without_observed_values_has_no_estimate():
    labels = np.repeat([0, 1, 2], 20)
    values = np.where(labels == 1, np.nan, 100 + labels)
    responsibilities = 0.97 * np.eye(3)[labels] + 0.01
    estimates = estimate_group_means(values, make_classification(responsibilities)).estimates
    assert np.isnan(estimates[1])
    assert estimates[[0, 2]] == pytest.approx([100, 102], abs=0.05)


def test_frequencies_equal_repeated_rows():
    rng = np.random.default_rng(0)
    responsibilities, values = rng.dirichlet([0.3, 0.3], 40), rng.normal(size=40)
    counts = rng.integers(1, 5, 40)
    weighted = make_classification(responsibilities, counts.astype(float))
    repeated = make_classification(responsibilities.repeat(counts, axis=0))
    expected = estimate_group_means(values.repeat(counts), repeated)
    assert estimate_group_means(values, weighted).low == pytest.approx(expected.low)
    assert compute_equality_p_value(values[:, None], weighted) == pytest.approx(
        compute_equality_p_value(values.repeat(counts)[:, None], repeated)
    )


def test_scale_of_sampling_weights_changes_nothing():
    rng = np.random.default_rng(0)
    responsibilities, values = rng.dirichlet([0.3, 0.3], 80), rng.normal(size=80)
    weights = rng.uniform(0.2, 3, 80)
    small, large = (make_classification(responsibilities, None, c * weights) for c in (1, 1000))
    expected = estimate_group_means(values, small)
    assert estimate_group_means(values, large).high == pytest.approx(expected.high)


def test_categorical_p_value_is_close_to_pearsons_and_never_below_it():
    rng = np.random.default_rng(0)
    labels, codes = rng.integers(3, size=900), rng.integers(4, size=900)
    expected = stats.chi2_contingency(stats.contingency.crosstab(labels, codes).count).pvalue
    p_value = compute_equality_p_value(np.eye(4)[codes], make_classification(np.eye(3)[labels]))
    assert expected - 1e-9 <= p_value < expected + 0.05


def test_rare_outcome_in_a_small_group_keeps_its_false_positive_rate():
    rng = np.random.default_rng(0)
    classification = make_classification(np.eye(2)[np.repeat([0, 1], [30, 970])])
    outcomes = (rng.random((300, 1000, 1)) < 0.02).astype(float)
    p_values = np.array([compute_equality_p_value(each, classification) for each in outcomes])
    assert (p_values < 0.05).mean() <= 0.06


def test_holm_adjustment():
    assert adjust_p_values(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx(
        [0.09, 0.04, 0.09, 0.6]
    )
