"""`run_analysis` and its spec."""

import numpy as np
import pandas as pd
import pytest

import em
from em.data import EXAMPLES, example


@pytest.mark.slow
@pytest.mark.parametrize("key", EXAMPLES)
def test_the_resolved_spec_gives_the_same_answer(key):
    table = example(key)
    analysis = em.run_analysis(table)
    spec = em.AnalysisSpec.from_json(analysis.spec.to_json())
    again = em.run_analysis(table, spec)
    assert spec == analysis.spec and hash(spec) == hash(analysis.spec)
    assert spec.roles.keys() == set(table.frame.columns)
    assert spec.group_count == analysis.group_count
    assert again.summary == analysis.summary
    assert again.labels.tolist() == analysis.labels.tolist()


def test_a_path_a_table_and_a_frame_give_the_same_labels(tmp_path):
    frame, path = example("faithful").frame, tmp_path / "faithful.csv"
    frame.to_csv(path, index=False)
    shuffled_index = frame.set_axis(np.arange(len(frame))[::-1])
    sources = path, str(path), em.read_table(path), shuffled_index
    labels = [em.run_analysis(source).labels.tolist() for source in sources]
    assert all(each == labels[0] for each in labels)
    assert (np.array(labels[0]) == (frame["eruptions"] > 3)).mean() > 0.98


def test_a_changed_count_in_a_resolved_spec_is_honoured():
    spec = em.run_analysis(example("faithful")).spec
    assert em.run_analysis(example("faithful"), spec.replace(group_count=3)).group_count == 3


def test_roles_change_only_the_columns_that_they_name():
    spec = em.AnalysisSpec(roles={"sepal_width": "ignored"}, group_count=2)
    analysis = em.run_analysis(example("iris"), spec)
    assert analysis.fit.columns == ("sepal_length", "petal_length", "petal_width")
    assert analysis.spec.roles["species"] == "label"


def test_an_empty_row_has_no_label():
    analysis = em.run_analysis(example("penguins"), em.AnalysisSpec(group_count=2))
    assert ((analysis.labels < 0) == analysis.table.frame["body_mass_g"].isna()).all()


@pytest.mark.parametrize(
    ("fields", "parameter"),
    [
        ({"mode": "cluster"}, "mode"),
        ({"group_count": 0}, "group_count"),
        ({"roles": {"waiting": "response"}}, "roles"),
        ({"roles": {"absent": "outcome"}}, "roles"),
        ({"groups": 2}, "groups"),
        ({"model": "Unknown"}, "model"),
        ({"model": "GaussianMixture", "model_options": {"k": "two"}}, "model_options"),
    ],
)
def test_an_invalid_setting_is_named(fields, parameter):
    with pytest.raises(em.DataError) as caught:
        em.run_analysis(example("faithful"), em.AnalysisSpec(**fields))
    assert caught.value.parameter == parameter


def test_a_table_of_free_text_is_refused():
    frame = pd.DataFrame({"remark": [f"remark number {index}" for index in range(40)]})
    with pytest.raises(em.DataError, match="No column"):
        em.run_analysis(frame)


def test_a_notebook_gets_the_answer_and_the_animation():
    html = em.run_analysis(example("two_coins"))._repr_html_()
    assert html.startswith("<iframe") and "0.80 for Coin A" in html
    assert html.count("<") == 2  # The whole page is escaped inside the frame.
