"""Reference fits, and the default answers of the Coins and Counts modes."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import em
from em.data import example
from em.figures.animations.registry import build_animation
from em.figures.embed import serialize_animation
from em.reports.blocks import TableBlock, flatten_blocks
from em.reports.report import render_report
from em.reports.sections import get_report
from tests.references import read_real_data

DIRECTORY = Path(__file__).parent
CASES = json.loads((DIRECTORY / "reference.json").read_text())


def find_table(analysis, title):
    blocks = flatten_blocks(get_report(analysis).build_numbers())
    return next(b.frame for b in blocks if isinstance(b, TableBlock) and b.title == title)


def make_lots(rng, rates, sizes):
    return pd.DataFrame({"defects": rng.binomial(sizes, rates), "inspected": sizes})


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_reference_fit_is_matched(case):
    frame = read_real_data(Path(case["file"]).stem)
    if case["model"] == "beta_binomial":
        model = em.CoinMixture(case["k"], overdispersed=True)
    else:
        model = em.PoissonMixture(case["k"], overdispersed=case["model"] == "negative_binomial")
    columns = [*case["columns"], *([case["trials"]] if "trials" in case else [])]
    options = {
        "weights": frame.get(case.get("frequency")),
        "exposure": frame.get(case.get("exposure")),
    }
    fit = em.fit(model, frame[columns], **options)
    assert fit.loglik == pytest.approx(case["loglik"], abs=1e-5)
    assert fit.n_params == case["n_params"]

    expected, name = case["params"], "p" if "p" in fit.params else "rates"
    key = "mean" if "mean" in expected else "rates"
    assert fit.params[name] == pytest.approx(np.ravel(expected[key]), rel=1e-3)
    assert em.standard_errors(fit)[name] == pytest.approx(np.ravel(case["se"][key]), rel=0.01)
    if model.overdispersed:
        concentration = expected.get("size") or expected["alpha"] + expected["beta"]
        assert 1 / fit.params.dispersion[0] == pytest.approx(concentration, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "mode", "mean"),
    [("negative_binomial", "counts", 5.85), ("beta_binomial", "coins", 0.337)],
)
def test_one_varying_population_is_one_group(name, mode, mean):
    analysis = em.run_analysis(DIRECTORY / "inputs" / f"one_population_{name}.csv")
    assert (analysis.spec.mode, analysis.group_count) == (mode, 1)
    assert analysis.rates == pytest.approx([mean], rel=0.005)
    assert "one population" in analysis.summary
    action = analysis.notices[0].action
    assert (
        em.run_analysis(
            analysis.table, analysis.inputs.spec.replace(**{action.field: action.value})
        ).group_count
        > 2
    )


def test_stated_range_holds_nine_true_rates_in_ten():
    rng = np.random.default_rng(0)
    analysis = em.run_analysis(make_lots(rng, rng.beta(4, 8, 20_000), np.full(20_000, 50)))
    stated = re.search(r"between ([\d.]+) and (\d\.\d+)", analysis.summary).groups()
    assert tuple(map(float, stated)) == pytest.approx(stats.beta(4, 8).interval(0.9), abs=0.01)


@pytest.mark.slow
def test_log_normal_rates_are_one_population():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"visits": rng.poisson(rng.lognormal(2, 0.7, 5000))})
    analysis = em.run_analysis(frame, em.AnalysisSpec(mode="counts"))
    assert analysis.fit.model.k > 1 and analysis.group_count == 1
    assert "one population" in render_report(analysis, build_animation(analysis))


@pytest.mark.parametrize("dispersion", [1e-9, 0.05])
def test_two_groups_are_found_whether_or_not_their_rates_vary(dispersion):
    rng = np.random.default_rng(0)
    is_high = rng.random(500) < 0.4
    rates = np.where(is_high, 90, 15) * rng.gamma(1 / dispersion, dispersion, 500)
    analysis = em.run_analysis(
        pd.DataFrame({"visits": rng.poisson(rates)}), em.AnalysisSpec(mode="counts")
    )
    assert (analysis.group_count, analysis.has_varying_rates) == (2, dispersion > 0.01)
    assert (analysis.labels == is_high).mean() > 0.99


def test_claims_are_fitted_per_holder():
    analysis = em.run_analysis(example("insurance").frame)
    assert analysis.spec.roles["holders"] == "exposure"
    assert "The rate of claims per unit of holders is 0.16" in analysis.summary


def test_shrunken_rates_are_closer_to_the_truth_than_raw_rates():
    rng = np.random.default_rng(0)
    rates = rng.beta(8, 40, 400)
    lots = make_lots(rng, rates, rng.integers(3, 80, 400))
    shrunken = get_report(em.run_analysis(lots)).annotate_rows()["shrunken rate"]
    raw = lots["defects"] / lots["inspected"]
    assert np.square(shrunken - rates).mean() < 0.5 * np.square(raw - rates).mean()


def test_cutoffs_are_given_for_each_lot_size():
    rng = np.random.default_rng(0)
    lots = make_lots(rng, rng.choice([0.02, 0.15], 300), rng.choice([50, 100, 400], 300))
    analysis = em.run_analysis(lots)
    table, params = find_table(analysis, "Cut-offs by size"), analysis.fit.params
    assert table["inspected"].tolist() == ["50", "100", "400"]
    for size, low, high in table.to_numpy():
        counts = np.arange(int(size) + 1)[:, None]
        cutoff = (
            (stats.binom.logpmf(counts, int(size), params.p) + np.log(params.weights))
            .argmax(1)
            .argmax()
        )
        assert (low, high) == (f"0 to {cutoff - 1}", f"{cutoff} or more")


def test_real_data_are_not_described_as_coins():
    rng = np.random.default_rng(0)
    analysis = em.run_analysis(make_lots(rng, rng.choice([0.02, 0.15], 100), np.full(100, 200)))
    animation = build_animation(analysis)
    text = f"{analysis.summary} {serialize_animation(animation)['content']}".lower()
    assert animation.table is None
    assert not any(word in text for word in ("coin", "heads", "toss", "bias"))


def test_vanishing_rate_is_zero():
    counts = np.r_[np.zeros(200), np.random.default_rng(0).poisson(20, 100)]
    analysis = em.run_analysis(pd.DataFrame({"visits": counts}), em.AnalysisSpec(mode="counts"))
    assert analysis.fit.params.rates[0] == 0
    assert "is 0 for Group 1" in analysis.summary


@pytest.mark.parametrize("rates", [[0.5] * 5, [0.1, 0.3, 0.5, 0.7, 0.9]])
def test_unrelated_columns_are_not_passed_off_as_repeated_tosses(rates):
    frame = pd.DataFrame(np.random.default_rng(0).random((300, 5)) < rates, columns=list("abcde"))
    analysis = em.run_analysis(frame.astype(int), em.AnalysisSpec(mode="coins"))
    is_flagged = any("different questions" in notice.text for notice in analysis.notices)
    assert is_flagged == ("unequal columns" in analysis.summary) == (rates[0] != rates[-1])


def test_single_trials_give_one_rate():
    frame = pd.DataFrame({"heads": [0, 1, 1, 1] * 10, "tosses": 1})
    assert em.run_analysis(frame, em.AnalysisSpec(mode="coins")).rates == pytest.approx([0.75])
