from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import em
from em.inference import states
from tests.references import read_fitting_input, read_real_data


@given(st.integers(0, 10**6), st.integers(2, 3))
def test_recursions_agree_with_enumerating_every_path(seed, k):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(4, 6).astype(float)
    counts[rng.integers(6)] = np.nan
    start, moves, rates = (
        rng.dirichlet(np.ones(k)),
        rng.dirichlet(np.ones(k), k),
        rng.uniform(1, 8, k),
    )
    given_start = {"start": start, "transitions": moves, "rates": rates}
    fit = em.fit(em.HiddenMarkov(k, "poisson"), counts, start=given_start, max_iter=1, tol=0)

    paths = np.array(list(product(range(k), repeat=6)))
    emitted = np.nanprod(stats.poisson.pmf(counts, rates[paths]), axis=1)
    joint = start[paths[:, 0]] * moves[paths[:, :-1], paths[:, 1:]].prod(axis=1) * emitted
    is_in = paths[..., None] == np.arange(k)
    expected_moves = np.einsum("p,pti,ptj->ij", joint, is_in[:, :-1], is_in[:, 1:])
    assert fit.trace[0].loglik == pytest.approx(np.log(joint.sum()))
    np.testing.assert_allclose(
        fit.params.transitions, expected_moves / expected_moves.sum(1)[:, None]
    )

    unmoved = em.fit(fit.model, counts, start=given_start, max_iter=0, tol=0)
    np.testing.assert_allclose(
        unmoved.memberships, np.einsum("p,ptk->tk", joint / joint.sum(), is_in)
    )
    path = np.ravel_multi_index(em.most_likely_path(unmoved), (k,) * 6)
    assert joint[path] == pytest.approx(joint.max())


def test_a_million_steps_do_not_underflow():
    rng = np.random.default_rng(0)
    truth = np.cumsum(rng.random(1_000_000) < 0.02) % 2
    fit = em.fit(em.HiddenMarkov(2), rng.normal(3.0 * truth))
    assert states.compute_mean_durations(fit) == pytest.approx([50, 50], rel=0.05)
    assert (em.most_likely_path(fit) == truth).mean() > 0.99


def test_a_wild_last_value_fits_neither_state():
    values = read_fitting_input("last_value_wild")
    fit = em.fit(em.HiddenMarkov(2), values)
    assert fit.params.means.ravel() == pytest.approx([0, 5], abs=0.35)
    assert np.sqrt(fit.params.covariances.ravel()) == pytest.approx([1, 1], abs=0.25)
    assert fit.params.transitions.sum(axis=1) == pytest.approx([1, 1])
    assert fit.set_aside.tolist() == [len(values) - 1]
    assert "100" in fit.notes[0]


def test_interleaved_sequences_are_kept_apart():
    waits = read_real_data("geyser")["waiting"].to_numpy()[:298]
    ids = np.repeat(["first", "second"], 149)
    mixed = np.arange(298).reshape(2, -1).T.ravel()
    apart = em.fit(em.HiddenMarkov(2), waits, sequences=ids)
    together = em.fit(em.HiddenMarkov(2), waits[mixed], sequences=ids[mixed])
    assert together.loglik == pytest.approx(apart.loglik, abs=1e-6)
    np.testing.assert_allclose(together.memberships, apart.memberships[mixed], atol=1e-5)
    np.testing.assert_allclose(apart.memberships[149:], apart.predict(waits[149:]), atol=1e-12)
    path = em.most_likely_path(apart)
    assert states.find_switches(apart).tolist() == [
        t for t in range(1, 298) if t != 149 and path[t] != path[t - 1]
    ]
    expected = apart.memberships[[148, 297]] @ apart.params.transitions
    np.testing.assert_allclose(states.predict_next_state(together)[1], expected, atol=1e-5)
