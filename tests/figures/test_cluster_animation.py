import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import em
from em.figures.animation import Line
from em.figures.animations.clusters import animate_clusters
from em.figures.projection import find_separating_projection
from em.figures.style import get_colour


def fit_three_blobs(column_count):
    values = np.random.default_rng(0).normal(size=(300, column_count))
    values[:, -1] += np.repeat([0, 5, 20], 100)
    return em.fit(em.GaussianMixture(3), pd.DataFrame(values).add_prefix("x"))


@pytest.mark.parametrize("column_count", [1, 2, 4])
def test_merged_components_share_a_colour_and_the_last_frame_shows_groups(column_count):
    fit = fit_three_blobs(column_count)
    groups = (fit.params["means"][:, -1] > 10).astype(int)
    groups = groups ^ groups[0]
    fit = fit.with_groups(groups)
    animation = animate_clusters(fit, ["A", "B"])
    merged_colour = get_colour(int(np.bincount(groups).argmax()))
    lines = [mark for mark in animation.panels[0].marks if isinstance(mark, Line)]
    assert sum(line.transient and line.colour == merged_colour for line in lines) == 2
    assert sorted(label.text[-3:] for label in animation.panels[0].group_labels) == ["33%", "67%"]
    assert animation.handles is None and "make two groups" in animation.frames[-1].caption

    name = f"x{column_count - 1}"
    column = animation.table.header.index(f"{name}\nmean ± SD")
    expected = fit.data[name].groupby(fit.labels).agg(["mean", "std"]).to_numpy()
    cells = [row[column].replace("−", "-").split(" ± ") for row in animation.table.cells[-1]]
    assert np.array(cells, float) == pytest.approx(expected, abs=0.07)


def test_the_blended_view_is_fishers_plane():
    rng = np.random.default_rng(1)
    labels = np.repeat(range(3), 200)
    values = rng.normal(size=(600, 8)) + rng.choice([-1, 1], (3, 8))[labels]
    fit = em.fit(em.GaussianMixture(1), values)
    projection = find_separating_projection(fit, values, np.eye(3)[labels])
    expected = LinearDiscriminantAnalysis().fit_transform(values, labels)
    correlations = np.corrcoef(projection.project_points(values).T, expected.T)[[0, 1], [2, 3]]
    assert not projection.column_indices and abs(correlations).min() > 0.999


def test_two_columns_that_hold_the_separation_are_drawn_as_they_are():
    assert animate_clusters(fit_three_blobs(4)).panels[0].y.title == "x3"


def test_a_log_column_is_shown_in_the_tables_units():
    frame = pd.DataFrame({"income": np.random.default_rng(2).lognormal(np.log(500), 0.5, 2000)})
    animation = animate_clusters(em.fit(em.GaussianMixture(1), frame, scales={"income": "log"}))
    assert (animation.panels[0].x.title, animation.panels[0].x.scale) == ("income", "log")
    typical = float(animation.table.cells[-1][0][2].split()[0])
    assert typical == pytest.approx(np.exp(np.log(frame.income).mean()), abs=0.5)
