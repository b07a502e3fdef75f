import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import em
from em.preprocessing.redundancy import find_redundant_categories, is_binned_copy

ADD_ONS = [f"add_on_{index}" for index in range(6)]


def draw_subscriptions(row_count=600):
    """One population: the add-ons are independent among those who have the service."""
    rng = np.random.default_rng(0)
    service = rng.choice(["DSL", "Fibre", "No"], row_count)
    frame = pd.DataFrame({"service": service})
    for name in ADD_ONS:
        frame[name] = np.where(service == "No", "No service", rng.choice(["No", "Yes"], row_count))
    return frame.assign(has_service=np.where(service == "No", "N", "Y"))


def test_repeated_category_makes_no_class():
    frame = draw_subscriptions()
    fit = em.choose_k(em.LatentClasses(), frame).best
    assert (fit.model.k, fit.n_params, list(fit.left_out)) == (1, 8, ["has_service"])
    subscribers = frame[frame["service"] != "No"]
    counts = [frame["service"].value_counts(), *(subscribers[n].value_counts() for n in ADD_ONS)]
    assert fit.loglik == pytest.approx(sum(each @ np.log(each / each.sum()) for each in counts))


def test_marginals_and_draws_include_the_implied_category():
    frame = draw_subscriptions()
    fit = em.fit(em.LatentClasses(1), frame)
    expected = frame["add_on_0"].value_counts(normalize=True).sort_index()
    assert fit.marginals[1].probabilities[0] == pytest.approx(expected.to_numpy())
    simulated = fit.problem.resampler.simulate(fit.working_params, 1, np.random.default_rng(0))
    service, add_on = simulated.rows.values[0, :2]
    assert ((service == 2) == (add_on == 1)).all()


def test_entry_error_and_gaps_do_not_hide_a_repeat():
    frame = draw_subscriptions()
    frame.loc[frame.index[frame["service"] == "No"][0], "add_on_0"] = "Yes"
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.03)
    assert len(em.fit(em.LatentClasses(1), frame).encoding.details["implications"]) == 6


@given(st.integers(0, 1000), st.integers(20, 400), st.integers(2, 40))
def test_independent_columns_are_never_redundant(seed, row_count, category_count):
    rng = np.random.default_rng(seed)
    codes = {
        name: pd.factorize(rng.choice(count, row_count, p=rng.dirichlet(np.ones(count))))[0] * 1.0
        for name, count in enumerate([category_count, 2, 2, 3, 5])
    }
    assert find_redundant_categories(codes, np.ones(row_count)) == ({}, [])


def test_bands_of_a_number_are_left_out_but_separate_groups_are_not():
    rng = np.random.default_rng(0)
    ages = rng.integers(18, 80, 300).astype(float)
    frame = pd.DataFrame({"age": ages, "band": pd.cut(ages, [0, 30, 50, 99]).astype(str)})
    assert list(em.fit(em.MixedMixture(1), frame).left_out) == ["band"]
    groups = rng.integers(2, size=300).astype(float)
    assert not is_binned_copy(groups, rng.normal(20 * groups))
    assert not is_binned_copy(groups, rng.normal(2 * groups))
