import numpy as np
import pandas as pd
import pytest

from em.preprocessing.collinearity import find_linear_relations


def test_relations_are_given_in_table_units():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(50, 10, (200, 4)).round(1), columns=["total", "a", "b", "c"])
    frame["total"] = frame.a + frame.b
    frame["fahrenheit"] = (1.8 * frame.c + 32).round(1)
    frame["constant"] = 7.0
    total, fahrenheit = find_linear_relations(frame.mask(rng.random(frame.shape) < 0.1))
    assert (total.column, total.intercept) == ("total", pytest.approx(0, abs=1e-9))
    assert total.slopes == pytest.approx({"a": 1, "b": 1})
    assert fahrenheit.slopes == pytest.approx({"c": 1.8}, abs=0.002)
    assert fahrenheit.intercept == pytest.approx(32, abs=0.1)


def test_a_strong_correlation_is_not_a_relation():
    rng = np.random.default_rng(1)
    x = rng.normal(50, 10, 200)
    assert not find_linear_relations(pd.DataFrame({"x": x, "y": rng.normal(x, 0.3)}).round(2))
