"""The rival of latent classes for ratings: one population that varies along continuous traits.

    log P(answer c to item j | θ) = aⱼ(c) + sⱼ(c) λⱼ·θ − log Z,     θ ~ N(0, I),

is the generalized partial credit model, with rank scores s. The integral over θ is a sum over fixed
nodes, so the E-step is that of a latent class model, and the M-step is one Newton step per item.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_softmax, ndtri

from em.engine.acceleration import ACCELERATORS
from em.engine.domains import Layout
from em.engine.loop import make_convergence_check, run_em
from em.engine.params import Array, Params
from em.engine.problem import EMMap
from em.engine.threads import numerical_context
from em.models.kernels.e_step import compute_responsibilities
from em.models.kernels.rows import Rows
from em.models.zero_inflated import Location

NODE_COUNTS = (32, 144, 256, 384, 384)  # for 1, 2, ... traits
NODE_SPREAD = 1.2  # The nodes are wider than the prior, to reach the rows in its tails.
MAX_ITERATIONS = 15
LOGLIK_TOLERANCE = 0.2
CHUNK_ROWS = 10_000
RIDGE = 1e-3
MAX_STEP = 2.0
ABSENT_LOGIT = -100.0  # of a padding category


class TraitFit(NamedTuple):
    trait_count: int
    loglik: float
    parameter_count: int


@dataclass(frozen=True, eq=False)
class LatentTraitMap(EMMap):
    """The EM map of one run. `coefficients` (items, categories + traits) holds a, then λ.

    Attributes:
        indicators: Shape (items × categories, rows).
        sample_weight: Shape (rows,).
        design: The derivative of each logit, (items, nodes, categories, categories + traits).
        offsets: Shape (items, 1, categories); ABSENT_LOGIT for a category that no row has.
        log_node_weights: Shape (nodes,).
    """

    indicators: Array
    sample_weight: Array
    design: Array
    offsets: Array
    log_node_weights: Array

    @property
    def layout(self) -> Layout:
        return {"coefficients": Location((len(self.design), self.design.shape[-1]), 1.0)}

    @property
    def n_rows(self) -> float:
        return float(self.sample_weight.sum())

    def select_runs(self, runs: Array) -> Self:
        return self

    def step(self, params: Params) -> tuple[Array, Params]:
        (coefficients,) = params.coefficients
        item_count, node_count, category_count, width = self.design.shape
        logits = np.matvec(self.design, coefficients[:, None]) + self.offsets
        log_probabilities = log_softmax(logits, axis=-1)
        log_joint = log_probabilities.swapaxes(0, 1).reshape(node_count, -1) @ self.indicators
        log_joint += self.log_node_weights[:, None]
        responsibilities, logliks = compute_responsibilities(
            log_joint[None], self.sample_weight[None]
        )
        counts = responsibilities[0] @ self.indicators.T
        counts = counts.reshape(node_count, item_count, category_count).swapaxes(0, 1)

        probabilities = np.exp(log_probabilities)
        centred = self.design - probabilities[:, :, None] @ self.design
        centred = centred.reshape(item_count, -1, width)
        expected = counts.sum(axis=-1, keepdims=True) * probabilities
        gradient = np.vecmat(counts.reshape(item_count, -1), centred)
        information = centred.mT * expected.reshape(item_count, 1, -1) @ centred
        step = np.linalg.solve(information + RIDGE * np.eye(width), gradient[..., None])[..., 0]
        step *= MAX_STEP / np.maximum(abs(step).max(axis=1, keepdims=True), MAX_STEP)
        return logliks @ self.sample_weight, Params(coefficients=(coefficients + step)[None])


@numerical_context()
def fit_latent_traits(sample: Rows, all_rows: Rows, scores: Array) -> TraitFit:
    """Fit as many traits as the items' correlations show, from 1 to len(NODE_COUNTS).

    Args:
        sample: The category codes to fit.
        all_rows: The category codes on which the log-likelihood is evaluated.
        scores: The rank score (items, categories) of each category.
    """
    item_count, category_count = scores.shape
    indicators, sample_weight = (
        _encode_indicators(sample.values[0], category_count),
        sample.frequencies[0],
    )
    indicators = indicators.reshape(item_count, category_count, -1)
    all_codes, all_weights = np.nan_to_num(all_rows.values[0], nan=-1), all_rows.frequencies[0]
    counts = np.array([all_weights @ (c[:, None] == range(category_count)) for c in all_codes])
    frequencies = counts / counts.sum(axis=1, keepdims=True).clip(1e-300)
    scores = scores - np.vecdot(frequencies, scores)[:, None]
    scores /= np.sqrt(np.vecdot(frequencies, scores**2)).clip(1e-6)[:, None]

    standardized = np.vecmat(scores, indicators)
    total = sample_weight.sum()
    eigenvalues, eigenvectors = np.linalg.eigh(
        standardized * sample_weight @ standardized.T / total
    )
    noise_edge = (1 + np.sqrt(item_count / total)) ** 2  # of the Marchenko–Pastur law
    trait_count = int(np.clip((eigenvalues > noise_edge).sum(), 1, len(NODE_COUNTS)))
    loadings = (eigenvectors * np.sqrt(eigenvalues.clip(0)))[:, -trait_count:]

    nodes, log_node_weights = _make_nodes(trait_count)
    slopes = scores[:, None, :, None] * nodes[:, None]
    intercepts = np.broadcast_to(np.eye(category_count), (*slopes.shape[:3], category_count))
    em_map = LatentTraitMap(
        indicators.reshape(item_count * category_count, -1),
        sample_weight,
        np.concatenate([intercepts, slopes], axis=-1),
        np.where(counts > 0, 0, ABSENT_LOGIT)[:, None],
        log_node_weights,
    )
    start = np.c_[np.log(np.where(counts > 0, frequencies, 1)), loadings]
    stop = make_convergence_check(LOGLIK_TOLERANCE)
    run = run_em(
        em_map,
        Params(coefficients=start[None]),
        MAX_ITERATIONS,
        stop,
        ACCELERATORS[None],
        record=False,
    )
    loglik = 0.0
    for begin in range(0, all_rows.count, CHUNK_ROWS):
        chunk = slice(begin, begin + CHUNK_ROWS)
        chunk_indicators = _encode_indicators(all_codes[:, chunk], category_count)
        chunk_map = replace(em_map, indicators=chunk_indicators, sample_weight=all_weights[chunk])
        loglik += float(chunk_map.step(run.params)[0][0])
    rotation_count = trait_count * (trait_count - 1) // 2
    parameter_count = np.count_nonzero(counts) + item_count * (trait_count - 1) - rotation_count
    return TraitFit(trait_count, loglik, int(parameter_count))


def _encode_indicators(codes: Array, category_count: int) -> Array:
    """Return the indicators (items × categories, rows) of `codes` (items, rows)."""
    indicators = codes[:, None] == np.arange(category_count)[:, None]
    return indicators.reshape(-1, codes.shape[1]).astype(float)


def _make_nodes(trait_count: int) -> tuple[Array, Array]:
    """Return a Kronecker lattice (nodes, traits) for the normal prior, and its log weights."""
    count = NODE_COUNTS[trait_count - 1]
    indices = np.arange(count) + 0.5
    irrationals = np.sqrt([2, 3, 7, 11])[: trait_count - 1]
    uniform = np.c_[indices / count, np.outer(indices, irrationals) % 1]
    nodes = NODE_SPREAD * ndtri(uniform.clip(0.5 / count, 1 - 0.5 / count))
    return nodes, log_softmax(-0.5 * (1 - NODE_SPREAD**-2) * (nodes**2).sum(axis=1))
