import io
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import em
from em.data import example

VERSION_1 = Path(__file__).parent / "model_version_1.json"
# Files that release 1.0.0 wrote, each with the results that it computed from the file.
VERSION_1_CASES = json.loads(VERSION_1.with_name("models_version_1.json").read_text())
ROWS = pd.DataFrame({"waiting": [50, 68, 85], "eruptions": [1.9, 2.9, 4.4]})


def test_a_version_1_file_opens_whole():
    saved, model = json.loads(VERSION_1.read_text())["params"], em.load(VERSION_1)
    assert (model.names, model.scales) == (("Short", "Long"), {"waiting": "log"})
    scaled = np.c_[ROWS["eruptions"], np.log(ROWS["waiting"])]
    groups = zip(saved["weights"], saved["means"], saved["covariances"], strict=True)
    joint = np.array([w * stats.multivariate_normal.pdf(scaled, m, c) for w, m, c in groups]).T
    np.testing.assert_allclose(model.predict(ROWS), joint / joint.sum(axis=1)[:, None], atol=1e-9)


@pytest.mark.parametrize("case", VERSION_1_CASES, ids=lambda case: case["name"])
def test_every_kind_of_version_1_file_gives_the_results_that_it_gave(case):
    model, rows = (
        em.load(io.BytesIO(json.dumps(case["file"]).encode())),
        pd.DataFrame(**case["rows"]),
    )
    np.testing.assert_allclose(model.predict(rows), case["memberships"], atol=1e-9)
    np.testing.assert_allclose(model.log_densities(rows), case["log_densities"], atol=1e-9)
    assert model.order == case["file"]["order"]
    for name, values in case["file"]["params"].items():
        np.testing.assert_allclose(model.params[name], values, atol=1e-12)


def test_a_missing_column_is_named():
    with pytest.raises(em.DataError, match="“eruptions”"):
        em.load(VERSION_1).predict(ROWS[["waiting"]])


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\x80\x04pickle",
        b"[]",
        b"[" * 10**5,
        b'{"format": "em-lab-model", "version": 2}',
        b'{"format": "em-lab-model", "version": 99}',
    ],
    ids=len,
)
def test_other_files_are_refused(content):
    with pytest.raises(em.DataError):
        em.load(io.BytesIO(content))


JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", "log", "Normal", "LatentClasses"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["k", "name"]), inner)
    ),
    max_leaves=4,
)


def test_a_damaged_file_works_or_is_refused():
    outcomes = Counter()

    @settings(max_examples=400)
    @given(st.randoms(), JUNK)
    def load_damaged_file(random, junk):
        node = document = json.loads(VERSION_1.read_text())
        while True:
            key = random.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not isinstance(node[key], dict | list) or random.random() < 0.3:
                break
            node = node[key]
        node[key] = junk
        try:
            memberships = em.load(io.BytesIO(json.dumps(document).encode())).predict(ROWS)
        except em.DataError:
            outcomes["refused"] += 1
            return
        np.testing.assert_allclose(memberships.sum(axis=1), 1)
        outcomes["loaded"] += 1

    load_damaged_file()
    assert outcomes["loaded"] >= 20 and outcomes["refused"] >= 100


def test_groups_of_several_components_survive_saving():
    fit = em.fit(em.GaussianMixture(3), example("faithful").frame)
    grouped, file = fit.with_groups([0, 1, 1]), io.BytesIO()
    em.save(grouped, file, names=["Short", "Long"])
    loaded = em.load(io.BytesIO(file.getvalue()))
    by_component = fit.predict(ROWS)
    expected = np.c_[by_component[:, 0], by_component[:, 1:].sum(axis=1)]
    np.testing.assert_allclose(loaded.predict(ROWS), expected, atol=1e-9)
    assert loaded.names == ("Short", "Long")
