"""One animation of each kind, and helpers that inspect an animation."""

from functools import cache

import numpy as np

import em
from em.data import Recipe, example, generate, select_columns
from em.figures.animations.clusters import animate_clusters
from em.figures.animations.coins import animate_coins
from em.figures.animations.missing import animate_missing_values
from em.figures.animations.rates import animate_rates
from em.figures.animations.sequences import animate_sequences
from em.figures.animations.survey import animate_survey
from em.figures.lessons.two_coins import TEXTBOOK_START, fit_two_coins


def _load_example(key, columns=slice(None)):
    return example(key).frame.iloc[:, columns]


def _animate_generated(animate, model, mode, **recipe):
    table = generate(Recipe(mode, rows=150, groups=model.k, **recipe))
    fit = em.fit(model, table.frame[list(select_columns(table, mode).columns)])
    return fit, animate(fit, truth=table.truth)


def _animate_fit(animate, fit, **options):
    return fit, animate(fit, **options)


def _animate_airquality():
    data = _load_example("airquality", slice(4))
    exact = em.fit(em.Normal(), data)
    return _animate_fit(
        animate_missing_values, em.fit(em.Normal(monte_carlo=True), data), exact=exact
    )


KINDS = {
    "two coins": lambda: _animate_fit(animate_coins, fit_two_coins(TEXTBOOK_START)),
    "uneven tosses": lambda: _animate_fit(
        animate_coins, em.fit(em.CoinMixture(3), _load_example("betablocker", slice(2, 4)))
    ),
    "counts": lambda: _animate_generated(animate_rates, em.PoissonMixture(2), "counts"),
    "airquality": _animate_airquality,
    "exact normal": lambda: _animate_generated(
        animate_missing_values, em.Normal(), "missing", gaps=0.3
    ),
    "faithful": lambda: _animate_fit(
        animate_clusters, em.fit(em.GaussianMixture(2), _load_example("faithful"))
    ),
    "galaxies": lambda: _animate_fit(
        animate_clusters, em.fit(em.GaussianMixture(3), _load_example("galaxies"))
    ),
    "iris": lambda: _animate_fit(
        animate_clusters, em.fit(em.GaussianMixture(3), _load_example("iris", slice(4)))
    ),
    "gaps": lambda: _animate_generated(
        animate_clusters, em.GaussianMixture(2), "clusters", gaps=0.15
    ),
    "outliers": lambda: _animate_generated(
        animate_clusters, em.StudentMixture(2), "clusters", outliers=0.06
    ),
    "survey": lambda: _animate_generated(animate_survey, em.LatentClasses(2), "survey", gaps=0.1),
    "yes or no": lambda: _animate_fit(
        animate_survey, em.fit(em.LatentClasses(3), _load_example("carcinoma"))
    ),
    **{
        f"{emission} series": lambda emission=emission: _animate_generated(
            animate_sequences,
            em.HiddenMarkov(2, emission),
            "sequences",
            emission=emission,
            gaps=0.1,
        )
        for emission in ("gaussian", "poisson", "categorical")
    },
}


@cache
def build_case(kind):
    """Return a fit and its animation."""
    return KINDS[kind]()


def get_marks(panel, kind):
    return [mark for mark in panel.marks if isinstance(mark, kind)]


def assert_well_formed(animation):
    """Assert that each axis has a nonzero range and each moving mark has one state per frame."""
    count = len(animation.frames)
    for panel in animation.panels:
        for axis in (panel.x, panel.y):
            assert np.isfinite(axis.range).all()
            assert axis.range[0] != axis.range[1]
        for mark in panel.marks:
            x, y = np.asarray(mark.x, float), np.asarray(mark.y, float)
            assert x.shape[-1] == y.shape[-1]
            assert all(each.ndim == 1 or len(each) == count for each in (x, y))
            if getattr(mark, "responsibilities", None) is not None:
                assert mark.responsibilities.shape[:2] == (count, x.shape[-1])
    if table := animation.table:
        assert np.shape(table.cells)[::2] == (count, len(table.header))
    for frame in animation.frames:
        assert frame.caption
        assert "nan" not in f"{frame.caption} {frame.formula}".split()
