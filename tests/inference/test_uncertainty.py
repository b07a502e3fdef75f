import numpy as np

import em
from em.inference.uncertainty import align_components
from tests.references import get_fit_arguments, parametrize_cases, read_real_data


@parametrize_cases(lambda case: "se" in case or "se_mean" in case)
def test_standard_errors_match_the_reference(case):
    errors = em.standard_errors(em.fit(**get_fit_arguments(case)))
    for name, expected in case.get("se", {"mean": case.get("se_mean")}).items():
        np.testing.assert_allclose(errors[name], expected, rtol=1e-3)


def test_covariance_errors_match_the_textbook_formula():
    fit = em.fit(em.Normal(), read_real_data("faithful"))
    covariance = fit.params.covariance
    expected = np.sqrt((covariance**2 + np.outer(*[covariance.diagonal()] * 2)) / 272)
    np.testing.assert_allclose(em.standard_errors(fit).covariance, expected, rtol=1e-6)


def test_intervals_respect_bounds():
    result = em.intervals(
        em.fit(em.CoinMixture(2), read_real_data("two_coins")[["heads", "tosses"]])
    )
    assert (result.se.weights > 0.4).all()
    assert (
        (result.low.weights > 0).all()
        and (result.high.weights < 1).all()
        and (result.high.p < 1).all()
    )


def test_boundary_estimates_have_only_bootstrap_intervals():
    fit = em.fit(em.LatentClasses(2), read_real_data("carcinoma"))
    result = em.intervals(fit)
    on_bound = np.minimum(fit.params.probabilities, 1 - fit.params.probabilities) < 1e-6
    assert "limit" in result.problem
    assert (np.isnan(result.se.probabilities) == on_bound).all()
    assert np.isfinite(em.bootstrap_intervals(fit, 50).high.probabilities).all()


def test_singular_information_is_reported():
    fit = em.fit(em.CoinMixture(2), [[5, 10], [5, 10], [4, 10], [6, 10]])
    result = em.intervals(fit)
    assert "singular" in result.problem and np.isnan(result.se.p).all()


def test_alignment_undoes_label_switching():
    fit = em.fit(em.HiddenMarkov(3), read_real_data("geyser")[["waiting"]])
    assert (
        align_components(fit, fit.problem.reorder(fit.working_params, np.array([2, 0, 1])))
        == fit.working_params
    )


def test_rare_category_has_no_uninformative_interval():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        answers = rng.random((300, 6)) < rng.choice([0.3, 0.7], (300, 1))
        answers = np.where(rng.random(answers.shape) < 0.01, 2, answers)
        result = em.intervals(em.fit(em.LatentClasses(2), answers))
        assert np.nanmax(result.high.probabilities[..., 2]) < 0.5
