import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook

import em
from benchmarks.mixed_simulation import (
    draw_classes,
    draw_factor,
    draw_mixed,
    draw_ratings,
    draw_shifted,
)
from em.analysis.associations import get_associations
from em.analysis.component_count import find_elbow
from em.data import example
from em.figures.animation import Labels, ScatterLayer
from em.figures.animations.registry import build_animation
from em.inference.contingency import assess_local_independence
from em.reports.blocks import ChartBlock, TableBlock, flatten_blocks
from em.reports.files import build_workbook
from em.reports.report import render_report
from em.reports.sections import get_report
from tests.figures.cases import assert_well_formed

INPUTS = Path(__file__).with_name("mixed_inputs")


def analyze_table(table, **settings):
    return em.run_analysis(table, em.AnalysisSpec(**settings))


def get_tables(analysis):
    blocks = flatten_blocks(get_report(analysis).build_numbers())
    return {block.title: block.frame for block in blocks if isinstance(block, TableBlock)}


def get_notice_text(analysis):
    return " ".join(map(str, analysis.notices))


@pytest.fixture(scope="module")
def customers():
    return analyze_table(INPUTS / "mixed_customers.csv")


def test_customers_need_numbers_and_categories_together(customers):
    crosstab = pd.crosstab(customers.labels, customers.table.frame["true_group"])
    assert crosstab.shape == (3, 3)
    assert crosstab.max(axis=1).sum() >= 0.95 * 600
    assert (customers.fit.model.types["spend"], customers.fit.model.types["visits"]) == (
        "amount",
        "count",
    )


def test_mixed_animation_has_ellipses_and_profiles(customers):
    animation = build_animation(customers)
    assert_well_formed(animation)
    scatter, profiles, _ = animation.panels
    assert isinstance(scatter.marks[0], ScatterLayer)
    assert len(scatter.group_labels) == 3
    assert profiles.title == "Answer profiles"


def test_noise_column_ranks_last():
    rng = np.random.default_rng(0)
    frame = draw_mixed(rng, draw_shifted(rng, 400, 1.5)).assign(noise=rng.normal(size=400))
    analysis = analyze_table(frame, mode="clusters", group_count=3)
    last = get_tables(analysis)["Which columns matter"].iloc[-1]
    assert (last["Column"], last["Separation"]) == ("noise", pytest.approx(0, abs=0.03))


@pytest.mark.slow
def test_correlated_mixed_columns_are_one_group():
    rng = np.random.default_rng(0)
    analysis = analyze_table(draw_mixed(rng, draw_factor(rng, 800, 0.5)), mode="clusters")
    assert analysis.fit.model.k > 1
    assert analysis.group_count == 1


@pytest.mark.slow
def test_tiles_of_a_flat_population_are_one_group():
    rng = np.random.default_rng(3)
    assert analyze_table(draw_mixed(rng, rng.uniform(-2, 2, (3000, 6)))).group_count == 1


def test_elbow_is_taken_only_where_the_gains_level_off():
    ks = np.arange(1, 13)
    assert find_elbow(ks, -np.cumsum([0, 900, 800, 700, *[40] * 8])) == 4
    assert find_elbow(ks, -500.0 * ks) is None


def test_three_classes_are_not_claimed_from_four_binary_items():
    analysis = analyze_table(INPUTS / "four_yes_no_questions.csv")
    assert analysis.summary.startswith("There are at least two classes")
    assert "Three classes are not identifiable" in str(analysis.notices[0])
    with pytest.raises(em.DataError, match="not identifiable"):
        analyze_table(INPUTS / "four_yes_no_questions.csv", group_count=3)


@pytest.mark.parametrize(
    ("name", "shares"),
    [
        ("one_rating_among_yes_no", [0.19, 0.31, 0.49]),
        ("ratings_with_9", [0.5, 0.5]),
        ("ratings_one_group", [1]),
    ],
)
def test_survey_default_finds_the_classes(name, shares):
    assert np.sort(analyze_table(INPUTS / f"{name}.csv").shares) == pytest.approx(shares, abs=0.03)


def test_trait_answer_offers_the_classes():
    analysis = analyze_table(INPUTS / "ratings_one_group.csv")
    assert "one continuous scale" in analysis.summary
    action = analysis.notices[0].action
    chosen = em.run_analysis(analysis.table, analysis.spec.replace(**{action.field: action.value}))
    assert chosen.group_count == action.value > 1


@pytest.mark.slow
def test_large_table_does_not_turn_a_trait_into_classes():
    rng = np.random.default_rng(0)
    assert analyze_table(draw_ratings(rng, draw_factor(rng, 20_000, 0.6))).group_count == 1


@pytest.mark.slow
def test_ordinal_model_finds_classes_that_the_standard_one_misses():
    rng = np.random.default_rng(0)
    frame = draw_ratings(rng, draw_shifted(rng, 300, 0.7))
    assert em.choose_k(em.LatentClasses(), frame).best.model.k < 3
    assert analyze_table(frame).group_count == 3


def test_nine_classes_have_unambiguous_labels():
    rng = np.random.default_rng(0)
    analysis = analyze_table(
        draw_ratings(rng, draw_shifted(rng, 300, 1)), group_count=9, iterations=5
    )
    labels = next(m for m in build_animation(analysis).panels[0].marks if isinstance(m, Labels))
    probabilities = analysis.fit.params.probabilities[0, 0]
    assert len(labels.text[-1]) == 9 * 6
    assert labels.text[-1][0] == f"“{probabilities.argmax() + 1}”: {probabilities.max():.0%}"


def test_table_fit_matches_polca():
    table_fit = analyze_table(example("cheating"), roles={"GPA": "outcome"}).table_fit
    assert table_fit[:3] == pytest.approx((7.764242, 8.32342, 6), abs=1e-4)


def test_bivariate_residuals_find_the_dependent_pair():
    rng = np.random.default_rng(0)
    items, _ = draw_classes(rng, 1000)
    items["f"] = np.where(rng.random(1000) < 0.4, items["e"], items["f"])
    fit = em.fit(em.LatentClasses(2), items)
    largest = assess_local_independence(fit)[0]
    probabilities = fit.params.probabilities
    expected = 1000 * (probabilities[:, 4].T * fit.params.weights) @ probabilities[:, 5]
    statistic = ((pd.crosstab(items["e"], items["f"]) - expected) ** 2 / expected).sum(axis=None)
    assert largest[:3] == (4, 5, pytest.approx(statistic, rel=1e-4))


def test_covariate_reaches_every_output():
    analysis = analyze_table(example("cheating"), roles={"GPA": "covariate"})
    assert analysis.fit.loglik == pytest.approx(-429.638384)
    assert "multiplied by 0.43 (0.25 to 0.73) for each extra 1 in GPA" in analysis.summary
    assert "A covariate is missing in rows 1, 2, 3 and 4" in get_notice_text(analysis)
    assert (analysis.labels >= 0).all()
    report = get_report(analysis)
    assert "multinomial logit of GPA" in report.write_methods()
    assert any(
        isinstance(b, ChartBlock) and b.title == "Class by GPA" for b in report.build_charts()
    )
    sheets = load_workbook(io.BytesIO(build_workbook(analysis))).sheetnames
    assert {"Odds of each class by GPA", "Stability of each class"} <= set(sheets)
    assert em.run_analysis(analysis.table, analysis.spec).summary == analysis.summary


def test_outcome_does_not_enter_the_fit():
    analysis = analyze_table(example("cheating"), roles={"GPA": "outcome"})
    assert analysis.fit.loglik == pytest.approx(-440.027112)
    assert "Class 2 averages 1.63 in GPA, against 2.46 elsewhere" in analysis.summary
    assert "BCH" in render_report(analysis, build_animation(analysis))


def test_screening_finds_the_related_columns_among_many():
    rng = np.random.default_rng(0)
    items, others = draw_classes(rng, 600)
    noise = pd.DataFrame(rng.normal(size=(600, 60))).add_prefix("noise_")
    unused = others[["mean", "rate"]].join(noise)
    roles = dict.fromkeys(items, "indicator") | dict.fromkeys(unused, "ignored")
    associations = get_associations(analyze_table(items.join(unused), mode="survey", roles=roles))
    assert len(associations.screened) == 62
    assert {outcome.column for outcome in associations.findings} == {"mean", "rate"}


@pytest.mark.parametrize("values", [np.nan, 3.5, [f"person {index}" for index in range(300)]])
def test_unusable_outcome_gets_a_notice(values):
    items, _ = draw_classes(np.random.default_rng(0), 300)
    analysis = analyze_table(
        items.assign(result=values), mode="survey", roles={"result": "outcome"}
    )
    assert "result" not in analysis.summary
    assert str(analysis.notices[0]).startswith("The outcome result is not compared")


def test_mostly_missing_covariate_is_named_as_the_cause():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(8 * rng.integers(2, size=(200, 1)), 1, (200, 2))).add_prefix(
        "x"
    )
    frame["age"] = pd.Series([31.5, 44.2, 28.1, 56.3])
    with pytest.raises(em.DataError, match="The 4 rows that have every covariate"):
        analyze_table(frame, mode="clusters", roles={"age": "covariate"})


def test_separation_is_explained_and_shows_no_huge_number():
    analysis = analyze_table(example("penguins"), roles={"island": "covariate"}, group_count=3)
    assert "has no rows with island = " in get_notice_text(analysis)
    parameters = get_tables(analysis)["Parameters"]
    log_odds = parameters.loc[parameters["Quantity"].str.startswith("Log odds"), "Estimate"]
    assert log_odds.isna().any()
    assert log_odds.abs().max() < 10


@pytest.mark.slow
def test_unequal_sampling_weights_make_no_class():
    counts = []
    for rng in map(np.random.default_rng, range(4)):
        items, _ = draw_classes(rng, 800)
        frame = items.assign(w=500 * rng.lognormal(0, 1.4, 800))
        analysis = analyze_table(frame, mode="survey", roles={"w": "sampling_weight"})
        assert (analysis.fit.n_rows, analysis.fit.sampling_weights.mean()) == pytest.approx(
            (800, 1)
        )
        counts.append(analysis.group_count)
    assert counts == [2] * 4


@pytest.mark.slow
def test_generated_tables_are_reported_or_refused():
    success_count = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        row_count = int(rng.choice([12, 40, 150]))
        frame = draw_mixed(rng, draw_shifted(rng, row_count, 2))
        frame = frame.mask(rng.random(frame.shape) < rng.choice([0, 0.3]))
        options = ["indicator"] * 3 + ["covariate", "outcome", "ignored"]
        roles = {name: str(rng.choice(options)) for name in frame}
        try:
            analysis = analyze_table(
                frame, mode="clusters", roles=roles, group_count=int(rng.integers(1, 4))
            )
        except em.DataError:
            continue
        animation = build_animation(analysis)
        assert_well_formed(animation)
        assert "nan" not in f"{analysis.summary} {get_notice_text(analysis)}".lower().split()
        render_report(analysis, animation)
        build_workbook(analysis)
        success_count += 1
    assert success_count >= 8
