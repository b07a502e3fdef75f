"""Project files restore the saved answer, and reject damaged or oversized input."""

import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import em
from em.data import Preparation, example
from em.data.reading import limits
from em.figures.animations.registry import build_animation
from em.io import project_file
from em.io.project_file import (
    MANIFEST_MEMBER,
    MODEL_MEMBER,
    TABLE_MEMBER,
    load_project,
    parse_project,
    save_project,
    serialize_project,
)
from em.reports.report import render_report
from em.reports.sections import get_report

STORED_PROJECT = Path(__file__).with_name("version_1.emlab")
CASES = [
    ("two_coins", {}),
    ("london_deaths", {"group_count": 2}),
    ("airquality", {}),
    ("airquality", {"copula": False}),
    ("faithful", {}),
    ("nile", {}),
    ("insurance", {}),
    ("faithful", {"group_count": 3, "scales": {"waiting": "log"}}),
    ("carcinoma", {"group_count": 2}),
    ("geyser", {"mode": "sequences", "group_count": 2}),
    ("penguins", {"group_count": 2, "shape": "diag", "roles": {"sex": "covariate"}}),
]


def read_messy_table():
    rng = np.random.default_rng(0)
    values = (rng.normal(0, 1, (80, 2)) + np.resize([5, 15], 80)[:, None]).round(2)
    frame = pd.DataFrame(values, columns=["Länge", "Breite"]).astype(object)
    frame.insert(0, "ID", [f"00{index}" for index in range(80)])
    frame["Datum"] = pd.date_range("2026-01-13", periods=80).strftime("%d.%m.%Y")
    frame.loc[[4, 6], "Länge"] = "<3"
    frame.loc[[9, 20, 31], "Breite"] = -999
    file = io.BytesIO(f"Messungen\n\n{frame.to_csv(sep=';', index=False)}".encode("cp1252"))
    file.name = "messungen.csv"
    return em.read_table(file)


@pytest.fixture(scope="module")
def analysis():
    spec = em.AnalysisSpec(mode="clusters", group_count=2, shape="full")
    found = em.run_analysis(read_messy_table(), spec)
    return replace(found, custom_names=("Kurz", "=Lang"), colour_indices=(2, 0))


@pytest.fixture(scope="module")
def content(analysis):
    return serialize_project(analysis)


def replace_member(content, name, edit):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(buffer, "w") as new:
        for member in old.namelist():
            data = edit(old.read(member)) if member == name else old.read(member)
            new.writestr(member, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def edit_manifest(content, **changes):
    return replace_member(
        content, MANIFEST_MEMBER, lambda text: json.dumps(json.loads(text) | changes)
    )


def test_round_trip_keeps_cells_reading_names_and_downloads(analysis, tmp_path):
    save_project(analysis, tmp_path / "saved.emlab")
    loaded = load_project(tmp_path / "saved.emlab")
    assert analysis.table.original_cells and analysis.table.coded_cells
    assert (loaded.summary, loaded.notices) == (analysis.summary, analysis.notices)
    assert (loaded.names, loaded.colour_indices) == (["Kurz", "=Lang"], (2, 0))
    assert loaded.table.reading == analysis.table.reading
    assert loaded.table.notes == analysis.table.notes
    expected = get_report(analysis).annotate_rows()
    pd.testing.assert_frame_equal(get_report(loaded).annotate_rows(), expected)


def test_round_trip_keeps_the_preparation_and_the_unprepared_table():
    preparation = Preparation(missing_codes={"waiting": (79.0,)})
    spec = em.AnalysisSpec(group_count=2, shape="full", preparation=preparation)
    analysis = em.run_analysis(example("faithful"), spec)
    loaded = load_project(io.BytesIO(serialize_project(analysis)))
    assert loaded.fit.loglik == analysis.fit.loglik
    pd.testing.assert_frame_equal(loaded.table.source.frame, example("faithful").frame)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "fields"), CASES, ids=[name for name, _ in CASES])
def test_saved_model_wins_over_a_search_that_now_ends_elsewhere(name, fields, monkeypatch):
    analysis = em.run_analysis(example(name), em.AnalysisSpec(**fields))
    file = io.BytesIO(serialize_project(analysis))
    assert load_project(file).summary == analysis.summary

    def run_with_other_defaults(table, spec, progress):
        if analysis.has_groups:
            return em.run_analysis(
                table, spec.replace(group_count=analysis.group_count + 1, start=None)
            )
        return em.run_analysis(table, spec.replace(seed=7, scales={"wind": "log"}))

    monkeypatch.setattr(project_file, "run_analysis", run_with_other_defaults)
    file.seek(0)
    loaded = load_project(file)
    for parameter, expected in analysis.fit.params.items():
        np.testing.assert_allclose(loaded.fit.params[parameter], expected, rtol=1e-7, atol=1e-9)
    np.testing.assert_array_equal(loaded.labels, analysis.labels)
    assert loaded.group_count == analysis.group_count
    assert analysis.summary in str(loaded.notices[0])
    assert "model saved in the project" in render_report(loaded, build_animation(loaded))


def test_stored_version_1_project_gives_its_answer():
    loaded = load_project(STORED_PROJECT)
    assert loaded.names == ["Short", "Long"]
    # The two-component optimum of Old Faithful, as mclust and scikit-learn report it.
    assert loaded.fit.loglik == pytest.approx(-1130.264, abs=0.01)
    assert np.bincount(loaded.labels).tolist() == [97, 175]


def test_mixed_type_column_of_a_data_frame_is_saved_as_text():
    frame = example("faithful").frame.assign(note=[1, "a"] * 136)
    analysis = em.run_analysis(frame, em.AnalysisSpec(group_count=1, roles={"note": "ignored"}))
    assert parse_project(serialize_project(analysis)).table.frame["note"][:2].tolist() == ["1", "a"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: b"a,b\n1,2\n", "not a project"),
        (lambda content: content[: len(content) // 2], "damaged"),
        (lambda content: edit_manifest(content, version=99), "newer EM Lab"),
        (lambda content: edit_manifest(content, names=["only one"]), "do not match"),
        (lambda content: edit_manifest(content, spec={"group_count": 51}), "“spec”"),
        (lambda content: edit_manifest(content, spec={}), "damaged"),
        (lambda content: replace_member(content, MODEL_MEMBER, lambda _: "{}"), "model"),
        (lambda content: replace_member(content, TABLE_MEMBER, lambda data: data[:99]), "damaged"),
    ],
)
def test_damaged_project_gets_a_message(content, damage, message):
    with pytest.raises(em.DataError, match=message):
        parse_project(damage(content))


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_UNPACKED_BYTES", "MAX_ROWS"])
def test_project_has_the_limits_of_other_files(content, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 50)
    with pytest.raises(em.DataError, match="limit"):
        parse_project(content)


def list_paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from list_paths(value[key], (*path, key))


@pytest.mark.slow
def test_fuzzed_manifest_loads_or_raises_data_error(content):
    original = zipfile.ZipFile(io.BytesIO(content)).read(MANIFEST_MEMBER)
    outcomes = []

    @settings(max_examples=120, derandomize=True, deadline=None)
    @given(
        st.sampled_from(list(list_paths(json.loads(original)))[1:]),
        st.sampled_from([None, True, -1, 0, 10**30, 0.5, "", "x", "Breite", [], [1], {}, {"x": 1}]),
    )
    def load_mutation(path, value):
        parent = manifest = json.loads(original)
        for key in path[:-1]:
            parent = parent[key]
        parent[path[-1]] = value
        mutated = replace_member(content, MANIFEST_MEMBER, lambda _: json.dumps(manifest))
        try:
            loaded = load_project(io.BytesIO(mutated))
            outcomes.append(bool(loaded.summary and len(get_report(loaded).annotate_rows())))
            assert isinstance(loaded.notices, list)
        except em.DataError:
            outcomes.append(False)

    load_mutation()
    assert 10 <= sum(outcomes) <= len(outcomes) - 10


def test_corrupted_bytes_parse_or_raise_data_error(content):
    rng, parsed_count = np.random.default_rng(0), 0
    for index in [*rng.integers(len(content), size=150), *range(len(content) - 220, len(content))]:
        corrupted = bytearray(content)
        corrupted[index] ^= int(rng.integers(1, 256))
        try:
            project = parse_project(bytes(corrupted))
        except em.DataError:
            continue
        parsed_count += 1
        assert project.names == ("Kurz", "=Lang") and len(project.table.frame) == 80
    assert 10 < parsed_count < 300
