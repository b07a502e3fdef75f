"""The animation of an analysis: its model's own, or else the one that any model gets."""

from collections.abc import Callable

from em.analysis.base import Analysis
from em.engine.model import Model
from em.figures.animation import Animation
from em.figures.animations.clusters import animate_cluster_analysis
from em.figures.animations.coins import animate_coin_analysis, animate_count_analysis
from em.figures.animations.generic import animate_marginals
from em.figures.animations.missing import animate_missing_value_analysis
from em.figures.animations.mixed import animate_mixed_analysis
from em.figures.animations.sequences import animate_sequence_analysis
from em.figures.animations.survey import animate_survey_analysis
from em.figures.style import use_palette
from em.models.coins import CoinMixture
from em.models.copula import GaussianCopula
from em.models.gaussian import GaussianMixture
from em.models.hidden_markov import HiddenMarkov
from em.models.latent_classes import LatentClasses
from em.models.markov_regression import MarkovRegression
from em.models.mixed import MixedMixture
from em.models.normal import Normal
from em.models.poisson import PoissonMixture
from em.models.student import StudentMixture

type View = tuple[str, ...] | None
type Animator = Callable[[Analysis, View], Animation]

ANIMATORS: dict[type[Model], Animator] = {
    CoinMixture: animate_coin_analysis,
    PoissonMixture: animate_count_analysis,
    Normal: animate_missing_value_analysis,
    GaussianCopula: animate_missing_value_analysis,
    GaussianMixture: animate_cluster_analysis,
    StudentMixture: animate_cluster_analysis,
    MixedMixture: animate_mixed_analysis,
    LatentClasses: animate_survey_analysis,
    HiddenMarkov: animate_sequence_analysis,
    MarkovRegression: animate_sequence_analysis,
}


def build_animation(analysis: Analysis, view: View = None) -> Animation:
    """Animate `analysis`. `view` names the columns to draw; it is chosen if None or not fitted."""
    is_valid_view = view and set(view) <= set(analysis.list_view_options())
    animate = ANIMATORS.get(type(analysis.run.model), animate_marginals)
    with use_palette(analysis.colour_indices):
        return animate(analysis, view if is_valid_view else None)
