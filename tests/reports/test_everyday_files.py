"""Files as they lie on an analyst's desk, from upload to answer with no setting touched."""

import io

import numpy as np
import pandas as pd
import pytest

import em
from em.analysis.modes.survey import SINGLE_SCALE
from em.data import Selection, compute_time_order, rank_modes, select_columns
from em.reports import files
from em.reports.new_rows import assign_new_rows
from em.reports.sections import get_report
from tests.reports.cases import analyse

ROW_COUNT = 400


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def read_as_csv(columns, **options):
    text = pd.DataFrame(columns).to_csv(index=False, **options)
    return em.read_table(io.BytesIO(text.encode()))


def analyse_default_clusters(table):
    return analyse(table, "clusters")


def get_notice_text(analysis):
    return " ".join(notice.text for notice in analysis.notices)


@pytest.mark.parametrize(("sign", "limit"), [("<", 0.8), (">", 1.6)])
@pytest.mark.parametrize("mark", ".,")
def test_a_limit_of_measurement_does_not_bias_the_mean(rng, sign, limit, mark):
    lead = rng.lognormal(0, 0.6, ROW_COUNT).round(2)
    beyond = lead < limit if sign == "<" else lead > limit
    cells = np.char.replace(np.where(beyond, f"{sign}{limit}", lead.astype(str)), ".", mark)
    table = read_as_csv({"lead": cells, "zinc": rng.integers(100, 999, ROW_COUNT)}, sep=";")
    analysis, as_gaps = analyse(table, "missing"), analyse(table, "missing", use_censoring=False)

    assert analysis.means["lead"] == pytest.approx(lead.mean(), abs=0.04)
    assert as_gaps.means["lead"] == pytest.approx(lead[~beyond].mean(), abs=0.03)
    assert "beyond it" in get_notice_text(analysis) and "biases" in get_notice_text(as_gaps)
    download = get_report(analysis).annotate_rows()
    assert (download["lead"][beyond] == cells[beyond]).all()
    assert ((download["lead filled"][beyond] < limit) == (sign == "<")).all()


def test_a_code_for_a_gap_is_named_beside_the_answer(rng):
    pressure = np.where(np.arange(ROW_COUNT) % 10, rng.normal(130, 12, ROW_COUNT).round(), -99)
    table = read_as_csv({"pressure": pressure, "weight": rng.normal(70, 9, ROW_COUNT)})
    assert "-99 in “pressure”" in get_notice_text(analyse(table, "missing"))


def test_a_few_zeros_do_not_turn_skew_into_groups(rng):
    spend = np.r_[0, 0, 0, rng.lognormal(5, 1, 997).round(2)]
    analysis = analyse_default_clusters(read_as_csv({"spend": spend}))
    assert analysis.fit.scales == {"spend": "arcsinh"}
    assert analysis.shares.max() > 0.98  # The zeros may be a group, but the rest are one.


@pytest.mark.parametrize(
    "third",
    [
        lambda x, y, rng: ((x - y) / x).round(3),
        lambda x, y, rng: (x * y).round(),
        lambda x, y, rng: (1e4 * y / x**2).round(1),
        lambda x, y, rng: rng.poisson(1.3, ROW_COUNT),
    ],
    ids=["margin", "product", "body-mass index", "small count"],
)
def test_a_derived_or_coarse_column_makes_no_false_groups(rng, third):
    x, y = rng.normal([170, 70], [25, 10], (ROW_COUNT, 2)).round(1).T
    analysis = analyse_default_clusters(read_as_csv({"x": x, "y": y, "z": third(x, y, rng)}))
    assert (analysis.group_count, analysis.fit.columns) == (1, ("x", "y"))
    assert "“z”" in get_notice_text(analysis)


def test_columns_that_are_only_correlated_are_all_chosen(rng):
    values = rng.lognormal(size=(ROW_COUNT, 1)) * rng.lognormal(0, 0.1, (ROW_COUNT, 6))
    assert (
        len(
            select_columns(
                read_as_csv(dict(zip("uvwxyz", values.T, strict=True))), "clusters"
            ).columns
        )
        == 6
    )


def test_a_download_is_understood_like_the_file_it_came_from(rng):
    values = rng.normal(size=(ROW_COUNT, 2)) + 6 * rng.integers(2, size=(ROW_COUNT, 1))
    values[::9, 0] = np.nan
    table = read_as_csv({"width": values[:, 0], "depth": values[:, 1]})
    again = read_as_csv(get_report(analyse_default_clusters(table)).annotate_rows())
    assert select_columns(again, "clusters").columns == ("width", "depth")


@pytest.mark.parametrize("name", ["Invoice Number", "Account", "SKU", "Phone Number", "Artikelnr"])
def test_reference_numbers_are_not_measurements(rng, name):
    table = read_as_csv(
        {name: rng.integers(10**5, 10**6, ROW_COUNT), "weight": rng.normal(70, 9, ROW_COUNT)}
    )
    assert select_columns(table, "clusters").columns == ("weight",)


@pytest.mark.parametrize(
    "titles", [("Passed", "Defects"), ("Good", "Defective"), ("OK", "Rejects")]
)
def test_good_and_bad_items_add_up_to_the_trials(rng, titles):
    good, bad = rng.integers(400, 900, 50), rng.integers(10, 60, 50)
    table = read_as_csv(dict(zip(titles, (good, bad), strict=True)))
    analysis = analyse(table, "coins", group_count=1, overdispersed=False)
    assert analysis.fit.params.p[0] == pytest.approx(good.sum() / (good + bad).sum())
    assert f"rate of {titles[0]}" in analysis.summary


def test_units_are_trials_and_an_age_is_not(rng):
    counts, totals = rng.integers(0, 15, ROW_COUNT), rng.integers(18, 90, ROW_COUNT)
    assert rank_modes(read_as_csv({"Units": 50 * totals, "Defects": counts + 20}))[0] == "coins"
    assert select_columns(read_as_csv({"Age": totals, "Visits": counts}), "coins") is None


def test_the_word_for_heads_names_the_rate(rng):
    table = read_as_csv(
        {"Batch": np.arange(ROW_COUNT) // 20, "Result": rng.choice(["Pass", "Fail"], ROW_COUNT)}
    )
    assert "rate of Pass" in analyse(table, "coins", group_count=1).summary


@pytest.mark.parametrize("style", ["%Y-%m-%d", "%A, %B %d, %Y", "%a %d/%m/%Y"])
def test_an_export_with_the_newest_first_and_a_repeated_day_is_put_in_order(rng, style):
    days = pd.date_range("2026-01-01", periods=90).insert(0, pd.Timestamp("2026-01-01"))[::-1]
    table = read_as_csv({"Date": days.strftime(style), "Sales": rng.normal(size=91)})
    assert days[
        compute_time_order(table, select_columns(table, "sequences").time)
    ].is_monotonic_increasing


def test_interleaved_shops_are_separate_series_also_for_the_saved_model(rng):
    is_busy = (rng.random((200, 3)) < 0.05).cumsum(axis=0) % 2
    days = pd.date_range("2026-01-01", periods=200).repeat(3)
    columns = {"Date": days, "Shop": ["York", "Hull", "Bath"] * 200}
    frame = pd.DataFrame(columns | {"Sales": rng.normal(2.0 * is_busy).ravel()})[::-1]
    table = read_as_csv(frame)
    analysis = analyse(table, "sequences", group_count=2, emission="gaussian")
    assert (analysis.fit.params.transitions.diagonal() > 0.9).all()

    model = em.load(io.BytesIO(files.encode_model(analysis)))
    assert model.order == {"time": "Date", "sequence": "Shop"}
    again = assign_new_rows(model, model.names, table, Selection(()))
    assert again["state"].tolist() == get_report(analysis).annotate_rows()["state"].tolist()
    with pytest.raises(em.DataError, match="Shop"):
        assign_new_rows(model, model.names, read_as_csv(frame.drop(columns="Shop")), Selection(()))


def test_new_rows_that_do_not_fit_get_a_remark(rng):
    rows = pd.DataFrame(
        {"spend": rng.lognormal(5, 1, ROW_COUNT), "age": rng.normal(45, 9, ROW_COUNT)}
    )
    model = em.fit(em.GaussianMixture(1), rows, scales={"spend": "log"})
    new = read_as_csv({"spend": [150.5, 0, 150.5], "age": [44, 44, 420]})
    remarks = assign_new_rows(model, None, new, Selection(()))["remark"].tolist()
    assert remarks == ["", "spend is not above zero, and was treated as a gap", "fits no group"]


def test_ratings_keep_their_order_beside_opt_outs_and_background_questions(rng):
    words = np.array(["Never", "Rarely", "Sometimes", "Often", "Always", "Prefer not to say"])
    ranks = np.digitize(
        rng.normal(size=(ROW_COUNT, 1)) + rng.normal(0, 0.7, (ROW_COUNT, 6)), [-1.5, -0.5, 0.5, 1.5]
    )
    ranks[rng.random(ranks.shape) < 0.02] = 5
    questions = {f"Q{j}": words[ranks[:, j]] for j in range(6)}
    table = read_as_csv(
        {"Department": rng.choice(["IT", "Sales", "Legal"], ROW_COUNT), **questions}
    )
    analysis = analyse(table, "survey", group_count=3)
    assert analysis.fit.categories == dict.fromkeys(questions, tuple(words))
    assert SINGLE_SCALE in get_notice_text(analysis)


def test_an_empty_tick_box_is_an_answer(rng):
    ticks = {name: rng.choice(["x", ""], ROW_COUNT) for name in ("Email", "Chat", "Post")}
    table = read_as_csv({"id": np.arange(ROW_COUNT), **ticks})
    assert rank_modes(table)[0] == "survey"
    assert not table.frame.isna().any(axis=None)
    assert table.original["Chat"].tolist() == ticks["Chat"].tolist()
