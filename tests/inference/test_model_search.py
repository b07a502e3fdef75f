"""The race against exhaustive fits, and on tables that mislead a search."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import em
from em.engine import race
from em.engine.progress import CandidateMessage
from em.engine.search import match_components
from em.inference import model_search
from tests.fitting.test_bad_input import assert_valid_fit, make_strange_table
from tests.references import TESTS_DIRECTORY, read_real_data


def search(rows, **options):
    return em.search_models(em.list_covariance_variants(rows.shape[1]), rows, **options)


def read_iris():
    return read_real_data("iris").iloc[:, :4]


def generate_rare_group(seed):
    rng = np.random.default_rng(seed)
    return np.r_[rng.normal(size=(60_000, 2)), rng.normal(9, 0.4, (40, 2))]


@pytest.mark.slow
def test_the_race_finds_what_fitting_every_candidate_finds():
    rows = read_iris()
    variants = em.list_covariance_variants(4)
    fits = [em.fit(model.with_options(k=k), rows) for model in variants for k in (2, 3)]
    expected, found = min(fits, key=lambda fit: fit.bic), search(rows).best
    assert (found.model, found.converged) == (expected.model, True)
    assert found.bic == pytest.approx(expected.bic, abs=0.01)


def test_the_answer_does_not_depend_on_units_or_order():
    rows = read_iris()
    changed = (rows * [1e3, 1e-3, 7, 1] + 100).sample(frac=1, random_state=0)
    first, second = search(rows).best, search(changed).best
    assert first.model == second.model
    np.testing.assert_allclose(second.memberships, first.memberships[changed.index], atol=0.01)


def test_the_table_describes_the_stored_solutions():
    result = search(read_iris())
    table = result.table.set_index(["k", "variant"])
    assert table["bic"].min() == pytest.approx(result.best.bic)
    assert len(table.loc[result.best.model.k]) == 12
    for candidate in result.candidates[1::7]:
        row = table.loc[candidate.k, candidate.label]
        certainty = np.log(result.get_responsibilities(candidate).max(axis=1)).sum()
        assert row["icl"] == pytest.approx(candidate.bic - 2 * certainty)
    two = result.get_fit(2, "VVV")
    assert two.loglik == pytest.approx(-214.3547, abs=0.01)
    assert result.to_choice().best is result.best


@pytest.mark.parametrize("k", [2, 3, 4])
def test_the_trace_rises_to_the_answer(k):
    fit = search(read_real_data("faithful")).get_fit(k)
    logliks = [step.loglik for step in fit.trace]
    assert fit.trace[0].kind == "start" and len(logliks) > 5
    assert np.diff(logliks).min() > -1e-9 and logliks[-1] == pytest.approx(fit.loglik)


def test_a_move_keeps_the_labels_of_unmoved_components():
    fit = search(read_iris()).best
    permuted = fit.problem.reorder(fit.working_params, np.array([2, 0, 1]))
    assert match_components(fit.problem, permuted, fit.working_params) == fit.working_params


@pytest.mark.parametrize(("options", "expected"), [({"ks": [7]}, 7), ({"max_k": 1}, 1)])
def test_a_chosen_number_is_honoured(options, expected):
    assert search(read_real_data("faithful"), **options).best.model.k == expected


def test_too_many_groups_are_refused():
    with pytest.raises(em.DataError, match="need at least"):
        search(read_iris()[:12], ks=[9])


def test_any_model_can_race_alone():
    table = read_real_data("london_deaths")
    result = em.search_models([em.PoissonMixture()], table.iloc[:, :1], weights=table["days"])
    assert (result.best.model.k, round(result.best.loglik, 2)) == (2, -1989.95)


def test_progress_reports_candidates_and_can_cancel():
    reports = []
    result = search(read_iris(), progress=lambda *report: reports.append(report))
    fractions, texts = zip(*reports, strict=True)
    assert sorted(fractions) == list(fractions) and 0 <= fractions[0] < fractions[-1] <= 1
    best = min(text.bic for text in texts if isinstance(text, CandidateMessage))
    assert best == pytest.approx(result.best.bic, abs=0.5)

    def cancel(fraction, text):
        if fraction > 0.1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        search(read_iris(), progress=cancel)


@pytest.mark.parametrize("seed", range(2))
def test_a_rare_group_beside_one_population(seed):
    rows = generate_rare_group(seed)
    for fit in search(rows).best, em.fit(em.GaussianMixture(2), rows):
        assert np.bincount(fit.labels).tolist() == [60_000, 40]


def test_losers_on_a_sample_get_an_estimated_bic(monkeypatch):
    monkeypatch.setattr(model_search, "SECOND_SAMPLE_ROWS", 3000)
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(50_000, 2)) + 4 * rng.integers(2, size=(50_000, 1))
    result = search(rows)
    single = next(candidate for candidate in result.candidates if candidate.k == 1)
    lag = result.get_fit(1).bic - result.best.bic
    assert result.best.model.k == 2 and single.is_estimated
    assert single.bic - result.best.bic == pytest.approx(lag, rel=0.1)
    assert result.table["bic"].min() == pytest.approx(result.best.bic)
    assert result.best.trace[-1].loglik == pytest.approx(result.best.loglik)


@pytest.mark.parametrize("seed", range(8))
def test_groups_that_differ_only_along_a_thin_direction(seed):
    table = pd.read_csv(TESTS_DIRECTORY / "analysis" / "cluster_inputs" / "thin_direction.csv")
    fit = em.fit(em.GaussianMixture(2), table.drop(columns="true_group"), seed=seed)
    assert fit.loglik == pytest.approx(-3068.68, abs=0.01)


@pytest.mark.slow
def test_twenty_distant_groups_with_gaps():
    rng = np.random.default_rng(0)
    labels = rng.integers(20, size=2000)
    rows = rng.normal(0, 30, (20, 4))[labels] + rng.normal(size=(2000, 4))
    rows[rng.random(rows.shape) < 0.1] = np.nan
    for fit in search(rows).best, em.fit(em.GaussianMixture(20), rows):
        assert pd.crosstab(labels, fit.labels).max(axis=1).sum() > 1980 and fit.model.k == 20


@pytest.mark.parametrize("column_count", [3, 8, 12])
def test_two_groups_in_one_column_among_noise(column_count):
    rng = np.random.default_rng(column_count)
    rows = rng.normal(size=(300, column_count))
    rows[:100, 0] += 4
    assert search(rows).best.model.k == 2


@pytest.mark.slow
def test_many_touching_groups_are_found_past_a_plateau():
    rng = np.random.default_rng(0)
    centres = 4.2 * np.indices((5, 4)).reshape(2, -1).T
    assert search(centres.repeat(80, axis=0) + rng.normal(size=(1600, 2))).best.model.k == 20


def test_a_costly_variant_merges_the_pieces_of_a_cheap_one(monkeypatch):
    """Diagonal components cut these correlated groups into many pieces."""
    monkeypatch.setattr(race, "MAX_ROUTINE_COST", 0)
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=600)
    rows = rng.normal(size=(600, 2)) @ rng.normal(0, 2, (2, 24)) + rng.normal(size=(600, 24))
    fit = search(rows + rng.normal(0, 1.5, (3, 24))[labels]).best
    assert (fit.model.k, fit.model.covariance) == (3, "EEE")
    assert pd.crosstab(labels, fit.labels).max(axis=1).sum() >= 595


@pytest.mark.slow
def test_strange_tables_get_a_valid_fit_or_a_data_error():
    success_count = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        rows = make_strange_table(rng, int(rng.choice([1, 2, 3, 7])))
        with suppress(em.DataError):
            result = search(rows, ks=[2] if seed % 4 == 0 else None)
            assert_valid_fit(result.best)
            assert len(result.table) == len(result.candidates)
            success_count += 1
    assert success_count >= 12
