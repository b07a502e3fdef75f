import io

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import em
from em.data import example
from em.engine.progress import ignore_progress
from em.inference.covariate_effects import estimate_covariate_effects
from em.inference.outcomes import (
    add_parameter_uncertainty,
    classify_rows,
    compare_outcomes,
    estimate_outcome,
)
from em.inference.stability import estimate_stability

ITEMS = ["LIEEXAM", "LIEPAPER", "FRAUD", "COPYEXAM"]


@pytest.fixture(scope="module")
def cheating():
    return example("cheating").frame


def draw_separated_groups(row_count=400):
    """Return measurements that reveal the group, covariates, and the groups."""
    rng = np.random.default_rng(0)
    covariates = pd.DataFrame(
        {"age": rng.normal(40, 10, row_count), "site": rng.choice(list("abc"), row_count)}
    )
    logits = np.outer(covariates["age"] - 40, [0, 0.05, -0.08]) + np.array([1, 0, 0])
    logits[:, 1] += covariates["site"] == "b"
    groups = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return rng.normal(30 * groups), covariates, groups


def test_cheating_matches_polca(cheating):
    fit = em.fit(em.LatentClasses(2), cheating[ITEMS], covariates=cheating[["GPA"]])
    assert (fit.loglik, fit.n_params, fit.n_rows) == (pytest.approx(-429.638384), 10, 315)
    assert fit.params.coefficients[1] == pytest.approx([0.113422, -0.842485], abs=1e-4)
    assert em.standard_errors(fit).coefficients[1] == pytest.approx([0.523716, 0.268614], rel=1e-3)
    (effect,) = estimate_covariate_effects(fit)
    expected = np.exp(-0.842485 + 0.268614 * np.array([0, -1.959964, 1.959964]))
    assert effect.compute_odds_ratios()[:, 1, 0] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("assignment", "expected"), [("modal", [2.46255, 1.62576]), ("soft", [2.47262, 1.57365])]
)
def test_three_step_means_match_stepmix(cheating, assignment, expected):
    frame = cheating.dropna()
    classification = classify_rows(em.fit(em.LatentClasses(2), frame[ITEMS]), assignment)
    (outcome,) = compare_outcomes(classification, frame[["GPA"]])
    assert estimate_outcome(outcome, classification)[0].estimates == pytest.approx(expected, 1e-5)


def test_first_step_uncertainty_widens_the_intervals(cheating):
    fit = em.fit(em.LatentClasses(2), cheating[ITEMS])
    known = classify_rows(fit)
    (outcome,) = compare_outcomes(known, cheating[["GPA"]])
    narrow, wide = (
        estimate_outcome(outcome, c)[0] for c in (known, add_parameter_uncertainty(fit, known))
    )
    assert (wide.standard_errors > 1.02 * narrow.standard_errors).all()


def test_known_groups_give_the_multinomial_logit():
    values, covariates, groups = draw_separated_groups()
    fit = em.fit(em.GaussianMixture(3), values, covariates=covariates)
    design = np.c_[
        np.ones(len(groups)), covariates["age"] - 40, pd.get_dummies(covariates["site"]).iloc[:, 1:]
    ]

    def predict(vector):
        return special.softmax(design @ np.r_[np.zeros(4), vector].reshape(3, 4).T, axis=1)

    solution = optimize.root(
        lambda v: ((np.eye(3)[groups] - predict(v)).T @ design)[1:].ravel(), np.zeros(8)
    )
    age, site = estimate_covariate_effects(fit)
    expected = solution.x.reshape(2, 4)[:, 1:]
    assert np.c_[age.log_odds, site.log_odds][1:] == pytest.approx(expected, abs=1e-5)
    assert age.p_value < 1e-6
    assert age.curve.estimates.sum(axis=1) == pytest.approx(1)
    assert (site.curve.low < site.curve.estimates).all()
    assert (site.curve.estimates < site.curve.high).all()


def test_probability_interval_of_one_dummy_is_the_binomial_one():
    values, covariates, groups = draw_separated_groups()
    fit = em.fit(em.GaussianMixture(3), values, covariates=covariates[["site"]])
    curve, at_site = estimate_covariate_effects(fit)[0].curve, groups[covariates["site"] == "a"]
    rate = np.mean(at_site == 1)
    margin = 1.959964 / np.sqrt(len(at_site) * rate * (1 - rate))
    assert curve.high[0, 1] == pytest.approx(special.expit(special.logit(rate) + margin), 1e-3)


def test_separation_blanks_only_the_affected_odds():
    values, covariates, groups = draw_separated_groups()
    covariates.loc[(groups == 2) & (covariates["site"] == "c"), "site"] = "a"
    age, site = estimate_covariate_effects(
        em.fit(em.GaussianMixture(3), values, covariates=covariates)
    )
    assert not age.is_separated
    assert np.argwhere(np.isnan(site.log_odds)).tolist() == [[2, 1]]


def test_saved_model_uses_the_covariates_of_new_rows(cheating):
    fit = em.fit(em.LatentClasses(2), cheating[ITEMS], covariates=cheating[["GPA"]])
    file = io.BytesIO()
    em.save(fit, file)
    assert em.load(io.BytesIO(file.getvalue())).predict(cheating) == pytest.approx(fit.memberships)


def test_sampling_weights_give_the_survey_standard_error():
    values, _, groups = draw_separated_groups()
    weights = np.random.default_rng(1).lognormal(0, 0.8, len(values))
    fit = em.fit(em.GaussianMixture(3), values, sampling_weights=1000 * weights)
    share = np.average(groups == 0, weights=weights)
    expected = np.linalg.norm(weights * ((groups == 0) - share)) / weights.sum()
    assert (fit.n_rows, fit.params.weights[0]) == (400, pytest.approx(share))
    assert em.standard_errors(fit).weights[0] == pytest.approx(expected, rel=1e-3)
    assert em.bootstrap_intervals(fit, 300).se.weights[0] == pytest.approx(expected, rel=0.15)


def test_stability_tells_real_groups_from_arbitrary_cuts():
    rng = np.random.default_rng(0)
    values = np.r_[rng.normal(size=(300, 2)), rng.normal(12, 1, (150, 2))]
    stability = estimate_stability(em.fit(em.GaussianMixture(3, "tied"), values), ignore_progress)
    assert stability[2] > 0.99
    assert stability[:2].min() < 0.75
