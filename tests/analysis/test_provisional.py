"""The provisional run, and the reuse of a fit under other unfitted roles."""

import numpy as np
import pytest

import em
from em.analysis.pipeline import resolve_spec
from em.analysis.provisional import MAX_SAMPLE_ROWS, run_provisional_analysis
from em.analysis.role_changes import apply_unfitted_roles, make_fit_key
from em.data import MODES, Recipe, example, generate
from em.figures.animations.registry import build_animation


@pytest.mark.parametrize("mode", MODES)
def test_provisional_run_climbs_on_a_sample(mode):
    gaps = 0.1 if mode == "missing" else 0
    table = generate(Recipe(mode, rows=3 * MAX_SAMPLE_ROWS, groups=2, gaps=gaps))
    analysis = run_provisional_analysis(table, resolve_spec(table, em.AnalysisSpec(mode=mode)))
    assert analysis.mode == mode and len(analysis.labels) == MAX_SAMPLE_ROWS
    logliks = [step.loglik for step in analysis.run.trace]
    assert logliks[-1] > logliks[0] and np.diff(logliks).min() > -1e-6
    assert len(build_animation(analysis).frames) > 2


def test_provisional_run_is_none_for_settings_that_cannot_be_fitted():
    table = example("two_coins")
    spec = resolve_spec(table, em.AnalysisSpec(group_count=40))
    assert run_provisional_analysis(table, spec) is None


def test_reused_fit_equals_a_new_analysis_with_other_unfitted_roles():
    table = example("penguins")
    first = resolve_spec(table, em.AnalysisSpec(mode="clusters", group_count=3, shape="full"))
    second = first.replace(roles=first.roles | {"species": "outcome", "island": "label"})
    assert make_fit_key(table, first) == make_fit_key(table, second)
    with_covariate = first.replace(roles=first.roles | {"island": "covariate"})
    assert make_fit_key(table, first) != make_fit_key(table, with_covariate)

    reused = apply_unfitted_roles(em.run_analysis(table, first), table, second)
    expected = em.run_analysis(table, second)
    assert (reused.spec, reused.selection) == (expected.spec, expected.selection)
    assert (reused.summary, reused.notices) == (expected.summary, expected.notices)
