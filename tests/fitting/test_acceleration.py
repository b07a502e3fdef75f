"""On the death notices, where plain EM converges slowly."""

import numpy as np
import pytest

import em
from tests.references import CASES, get_fit_arguments

CASE = CASES["london_deaths/poisson-k2"]


def fit_with(method):
    return em.fit(**get_fit_arguments(CASE), start=CASE["acceleration"]["start"], accelerate=method)


def test_the_default_reaches_six_digits_in_thirty_e_steps():
    fit = fit_with("auto")
    assert fit.n_evaluations <= 30
    np.testing.assert_allclose(fit.params.rates, CASE["params"]["rates"], atol=1e-6, rtol=0)


@pytest.mark.parametrize("method", ["aitken", "newton", "squarem", "anderson"])
def test_every_method_needs_a_fraction_of_the_e_steps(method):
    fit, plain = fit_with(method), fit_with(None)
    assert fit.loglik == pytest.approx(CASE["loglik"], abs=1e-6) == plain.loglik
    assert fit.n_evaluations < plain.n_evaluations / 5
    assert [step.kind for step in fit.trace[:4]] == ["start", "em", "em", "em"]
    assert "jump" in {step.kind for step in fit.trace}


def test_every_e_step_is_counted(monkeypatch):
    mixture, steps = type(fit_with(None).problem), []
    step = mixture.step
    monkeypatch.setattr(mixture, "step", lambda self, p: steps.append(p.runs) or step(self, p))
    for method in ("aitken", "newton", "squarem", "anderson"):
        steps.clear()
        assert fit_with(method).n_evaluations == sum(steps)
