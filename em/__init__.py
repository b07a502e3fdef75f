"""EM Lab: the EM algorithm for people with a spreadsheet. See docs/python.md."""

from em.analysis.base import Analysis
from em.analysis.pipeline import run_analysis
from em.analysis.spec import AnalysisSpec
from em.data import AmbiguousTable, Preparation, RowFilter, ScaleScore, Table, read_table
from em.engine.fitting import fit
from em.engine.params import Params
from em.engine.predictor import Predictor
from em.engine.result import Collapsed, Fit
from em.engine.trace import Step
from em.errors import DataError
from em.inference.bootstrap_lrt import another_group_test
from em.inference.fill_check import fill_check
from em.inference.hypothesis_tests import correlation_test, mean_test, rate_test
from em.inference.imputation import fill_intervals, impute
from em.inference.little import little_test
from em.inference.model_search import ModelSearch, search_models
from em.inference.model_selection import Choice, choose_k
from em.inference.pooling import pool_group_means, pool_regression
from em.inference.states import most_likely_path
from em.inference.uncertainty import bootstrap_intervals, intervals, standard_errors
from em.io.model_file import load, save
from em.io.project_file import load_project, save_project
from em.models.coins import CoinMixture
from em.models.copula import GaussianCopula
from em.models.gaussian import GaussianMixture, list_covariance_variants
from em.models.hidden_markov import HiddenMarkov
from em.models.latent_classes import LatentClasses
from em.models.markov_regression import MarkovRegression
from em.models.mixed import MixedMixture
from em.models.normal import Normal
from em.models.poisson import PoissonMixture
from em.models.registry import register_model
from em.models.student import StudentMixture
from em.version import __version__

__all__ = [
    "AmbiguousTable",
    "Analysis",
    "AnalysisSpec",
    "Choice",
    "CoinMixture",
    "Collapsed",
    "DataError",
    "Fit",
    "GaussianCopula",
    "GaussianMixture",
    "HiddenMarkov",
    "LatentClasses",
    "MarkovRegression",
    "MixedMixture",
    "ModelSearch",
    "Normal",
    "Params",
    "PoissonMixture",
    "Predictor",
    "Preparation",
    "RowFilter",
    "ScaleScore",
    "Step",
    "StudentMixture",
    "Table",
    "__version__",
    "another_group_test",
    "bootstrap_intervals",
    "choose_k",
    "correlation_test",
    "fill_check",
    "fill_intervals",
    "fit",
    "impute",
    "intervals",
    "list_covariance_variants",
    "little_test",
    "load",
    "load_project",
    "mean_test",
    "most_likely_path",
    "pool_group_means",
    "pool_regression",
    "rate_test",
    "read_table",
    "register_model",
    "run_analysis",
    "save",
    "save_project",
    "search_models",
    "standard_errors",
]
