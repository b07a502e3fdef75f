import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from em.figures.geometry import build_ellipse, compute_axis_range
from em.figures.style import escape_plotly_text, get_colour, get_symbol
from em.formatting import format_number


@settings(derandomize=True, deadline=None)
@given(st.floats(-0.99, 0.99), st.integers(-9, 9), st.sampled_from([None, 3.0]))
def test_an_ellipse_covers_its_share_in_any_units(r, power, dof):
    sd, correlation = np.array([10.0**power, 2]), np.array([[1, r], [r, 1]])
    points = np.column_stack(build_ellipse([0, 5], correlation * np.outer(sd, sd), 0.9, dof))
    z = (points - [0, 5]) / sd
    distances = (z @ np.linalg.inv(correlation) * z).sum(axis=1)
    covered = stats.f.cdf(distances / 2, 2, dof) if dof else stats.chi2.cdf(distances, 2)
    np.testing.assert_allclose(covered, 0.9)


def test_an_ellipse_does_not_spin_as_its_long_axis_changes():
    wide, tall = (np.array(build_ellipse([0, 0], np.diag(d))) for d in ([1.01, 1], [1, 1.01]))
    assert abs(wide - tall).max() < 0.02


def test_rounding_noise_does_not_become_an_axis():
    assert np.ptp(compute_axis_range([1 / 3, 1 / 3 + 1e-16])) > 0.01
    assert np.ptp(compute_axis_range([1.7e9, 1.7e9 + 1])) < 2


def test_fifty_groups_all_look_different():
    assert len({(get_colour(g), get_symbol(g)) for g in range(50)}) == 50


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.797, "0.797"), (-1130.26, "−1,130"), (0, "0"), (2.5e-7, "2.50e−07"), (np.nan, "–")],
)
def test_numbers(value, text):
    assert format_number(value) == text


def test_plotly_text_has_no_tags_or_fields():
    assert escape_plotly_text("<b>%{y}") == "&lt;b&gt;&#37;{y}"
