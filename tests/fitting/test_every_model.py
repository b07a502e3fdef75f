"""One suite that every model must pass."""

import io
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import em
from em.models.covariance_names import COVARIANCE_TYPES

ROW_COUNT = 240


def make_table(kind, gaps):
    rng = np.random.default_rng(1)
    group = np.cumsum(rng.random(ROW_COUNT) < 0.1) % 2
    if kind == "coins":
        tosses = rng.integers(5, 30, ROW_COUNT)
        values = np.c_[rng.binomial(tosses, 0.3 + 0.3 * group), tosses]
    elif kind == "counts":
        values = rng.poisson(2 + 6 * group)[:, None]
    elif kind == "answers":
        values = rng.binomial([1, 2, 2, 3, 1], 0.25 + 0.5 * group[:, None])
    else:
        noise = rng.standard_normal((ROW_COUNT, 3)) / np.sqrt(rng.chisquare(8, (ROW_COUNT, 1)) / 8)
        values = (noise @ [[1, 0.5, 0], [0, 1, 0.3], [0, 0, 1]] + 4 * group[:, None]) * [
            1,
            2,
            0.5,
        ] + 7
    values = np.where(rng.random(values.shape) < gaps, np.nan, values)
    return pd.DataFrame(values, columns=list("abcde")[: values.shape[1]])


MODELS = {
    "coins": (em.CoinMixture(2), "coins"),
    "equal coins": (em.CoinMixture(2, equal_weights=True), "coins"),
    "poisson": (em.PoissonMixture(2), "counts"),
    "normal": (em.Normal(), "measurements"),
    "known normal": (em.Normal(known_covariance=np.diag([5, 20, 1]) + 0.5), "measurements"),
    **{shape: (em.GaussianMixture(2, shape), "measurements") for shape in COVARIANCE_TYPES},
    "student": (em.StudentMixture(2), "measurements"),
    "classes": (em.LatentClasses(2), "answers"),
    "ordinal classes": (em.LatentClasses(2, ordinal=True), "answers"),
    "mixed measurements": (em.MixedMixture(2, "full"), "measurements"),
    "chain": (em.HiddenMarkov(2), "measurements"),
    "poisson chain": (em.HiddenMarkov(2, "poisson"), "counts"),
    "categorical chain": (em.HiddenMarkov(2, "categorical"), "answers"),
}


@cache
def fit_model(name, gaps):
    model, kind = MODELS[name]
    return em.fit(model, make_table(kind, gaps))


@pytest.fixture(
    params=[(n, gaps) for n in MODELS for gaps in (0, 0.15)], ids=lambda p: f"{p[0]}-{p[1]}"
)
def fit(request):
    return fit_model(*request.param)


def is_chain(fit):
    return isinstance(fit.model, em.HiddenMarkov)


def compute_naive_densities(params, rows):
    """p(row | group) from SciPy, one row and one group at a time."""
    if "mean" in params:
        params = {"means": [params["mean"]], "covariances": [params["covariance"]]}
    k = len(next(v for name, v in params.items() if name not in ("weights", "start")))

    def density(row, g):
        seen = ~np.isnan(row)
        if not seen.any() or ("p" in params and not seen.all()):
            return 1.0
        if "p" in params:
            return stats.binom.pmf(*row, params["p"][g])
        if "rates" in params:
            return stats.poisson.pmf(row[0], params["rates"][g])
        if "probabilities" in params:
            return params["probabilities"][g, seen, row[seen].astype(int)].prod()
        mean, covariance = params["means"][g][seen], params["covariances"][g][np.ix_(seen, seen)]
        if "dof" in params:
            return stats.multivariate_t.pdf(row[seen], mean, covariance, params["dof"][g])
        return stats.multivariate_normal.pdf(row[seen], mean, covariance)

    return np.array([[density(row, g) for g in range(k)] for row in rows])


def test_loglik_and_memberships_match_the_naive_formula(fit):
    params = fit.params
    densities = compute_naive_densities(params, fit.data.to_numpy())
    np.testing.assert_allclose(
        np.exp(fit.log_densities(fit.data)), densities, rtol=1e-8, atol=1e-200
    )
    if is_chain(fit):
        loglik, state = 0, params.start
        for density in densities:
            loglik += np.log(state @ density)
            state = (state * density / (state @ density)) @ params.transitions
    else:
        joint = densities * params.get("weights", 1)
        loglik = np.log(joint.sum(axis=1)).sum()
        np.testing.assert_allclose(fit.memberships, joint / joint.sum(axis=1)[:, None], atol=1e-9)
    assert fit.loglik == pytest.approx(loglik, abs=1e-7)


def test_trace_climbs_to_the_answer(fit):
    assert (np.diff([step.loglik for step in fit.trace]) > -1e-9).all()
    assert [step.iteration for step in fit.trace] == list(range(fit.n_iter + 1))
    assert fit.trace[-1].params == fit.params
    assert fit.trace[-1].loglik == fit.loglik
    assert [step.kind for step in fit.trace[:2]] == ["start", "em"]


@pytest.mark.parametrize("method", [None, "aitken", "newton", "squarem", "anderson"])
def test_no_step_lowers_the_likelihood_and_all_methods_agree(fit, method):
    start = [step.params for step in fit.trace if step.kind in ("start", "move")][-1]
    run = em.fit(fit.model, fit.data, start=start, accelerate=method)
    assert (np.diff([step.loglik for step in run.trace]) > -1e-9).all()
    assert run.converged
    assert run.loglik == pytest.approx(fit.loglik, abs=1e-4)
    assert run.n_evaluations == run.trace[-1].evaluations > run.n_iter
    for step in run.trace[::3]:  # A start is refused unless it is valid.
        again = em.fit(fit.model, fit.data, start=step.params, max_iter=0, tol=0)
        assert again.loglik == pytest.approx(step.loglik, abs=1e-7)


def test_frequencies_equal_repeated_rows_in_any_order(fit):
    repeats = np.random.default_rng(0).integers(0, 4, ROW_COUNT)
    if is_chain(fit):
        with pytest.raises(em.DataError, match="frequencies"):
            em.fit(fit.model, fit.data, weights=repeats)
        return
    weighted = em.fit(fit.model, fit.data, weights=repeats)
    expanded = em.fit(
        fit.model, fit.data.loc[fit.data.index.repeat(repeats)].sample(frac=1, random_state=0)
    )
    assert weighted.bic == pytest.approx(expanded.bic, abs=1e-6)
    np.testing.assert_allclose(weighted.memberships, expanded.predict(fit.data), atol=1e-5)


def test_the_gradient_matches_differences_of_the_loglik(fit):
    problem = fit.problem
    params = em.fit(
        fit.model, fit.data, start=fit.trace[0].params, max_iter=2, tol=0
    ).working_params
    with np.errstate(all="ignore"):
        score = problem.compute_gradient(params)
        for name, domain in problem.layout.items():
            for direction in domain.compute_directions(params[name][0], params.take(0)):
                above, below = (
                    problem.step(params.replace(**{name: params[name] + h * direction}))[0][0]
                    for h in (1e-5, -1e-5)
                )
                slope = (score[name] * direction).sum()
                assert slope == pytest.approx((above - below) / 2e-5, rel=1e-4, abs=1e-5)


def test_standard_errors_agree_with_the_bootstrap(fit):
    if not isinstance(fit.model, em.Normal | em.GaussianMixture):
        wald, bootstrap = em.intervals(fit), em.bootstrap_intervals(fit, 100)
    else:  # The table is not Gaussian, so compare on one that is.
        rows = fit.problem.resampler.simulate(
            fit.working_params, 1, np.random.default_rng(0)
        ).rows.values[0]
        gaussian = em.fit(fit.model, fit.encoding.unstandardize(rows))
        fit, wald, bootstrap = (
            gaussian,
            em.intervals(gaussian),
            em.bootstrap_intervals(gaussian, 100),
        )
    for name, value in fit.params.items():
        free = wald.se[name] > 0
        withheld = free & np.isnan(wald.low[name])
        if withheld.any():  # only a probability whose interval passes 4 log-odds, with the reason
            p, se = value[withheld], wald.se[name][withheld]
            assert ((p > 0) & (p < 1) & (1.96 * se / (p * (1 - p)) > 4)).all()
            assert name == "start" or "very near the limit" in wald.problem
        assert ((wald.low[name] < value) & (value < wald.high[name]))[free & ~withheld].all()
        if free.any() and name not in ("dof", "start"):
            assert 0.7 < np.median(bootstrap.se[name][free] / wald.se[name][free]) < 1.4


def test_a_saved_model_assigns_rows_by_column_name(fit):
    file = io.BytesIO()
    em.save(fit, file)
    loaded = em.load(io.BytesIO(file.getvalue()))
    assert loaded.model == fit.model
    shuffled = fit.data[fit.data.columns[::-1]].assign(other="text")
    np.testing.assert_allclose(loaded.predict(shuffled), fit.memberships, atol=1e-9)


def test_two_groups_are_chosen_and_detected(fit):
    if isinstance(fit.model, em.Normal):
        with pytest.raises(em.DataError, match="no groups"):
            em.choose_k(fit.model, fit.data)
        return
    choice = em.choose_k(fit.model, fit.data, ks=[1, 2])
    assert choice.best.loglik == pytest.approx(fit.loglik, abs=1e-6)
    assert choice.best.model == replace(fit.model, k=2)
    assert em.another_group_test(choice.fits[1], replicates=19).p == 0.05


def test_a_large_table_is_searched_on_a_sample_and_finished_whole(fit):
    copies = 40
    rows = pd.concat([fit.data] * copies, ignore_index=True)
    if "means" in fit.working_params:  # or the copies would collapse into weights
        rows += np.random.default_rng(0).normal(0, 1e-4, rows.shape)
    large = em.fit(
        fit.model, rows, sequences=np.arange(len(rows)) // ROW_COUNT if is_chain(fit) else None
    )
    assert large.loglik == pytest.approx(copies * fit.loglik, abs=0.5)
    assert (np.diff([step.loglik for step in large.trace]) > -1e-7).all()
    assert large.trace[-1].loglik == large.loglik
