"""The kernel's two matrix products, arranged for speed.

Runs that share a table go through one product. BLAS copies the operands of a large product into a
layout of its own, which for a few components costs as much as the arithmetic. It skips that for
small ones, so a long block is multiplied as a stack of chunks.
"""

import numpy as np

from em.engine.params import Array

CHUNK_ROWS = 200
SMALL_PRODUCT = 1e6  # multiplications
TINY_PRODUCT = 3e4  # Below this, arranging takes longer than multiplying.


def multiply_coefficients(coefficients: Array, features: Array) -> Array:
    """Return (runs, k, feature_count) @ (tables, feature_count, rows)."""
    if len(features) > 1 or coefficients.size * features.shape[-1] <= TINY_PRODUCT:
        return coefficients @ features
    result = np.empty((*coefficients.shape[:2], features.shape[-1]))
    flat = _flatten_runs(coefficients)
    length = _choose_chunk_rows(len(flat), features)
    np.matmul(flat, _split_into_chunks(features, length), out=_split_into_chunks(result, length))
    return result


def sum_features(responsibilities: Array, features: Array) -> Array:
    """Return (runs, k, rows) @ (tables, feature_count, rows)ᵀ."""
    runs, k, _ = responsibilities.shape
    if len(features) > 1 or runs * k * features.size <= TINY_PRODUCT:
        return responsibilities @ features.mT
    length = _choose_chunk_rows(runs * k, features)
    sums = _split_into_chunks(responsibilities, length) @ _split_into_chunks(features, length).mT
    return np.add.reduce(sums).reshape(runs, k, -1)


def _choose_chunk_rows(component_count: int, features: Array) -> int:
    _, feature_count, rows = features.shape
    is_faster = (
        component_count * feature_count * CHUNK_ROWS
        <= SMALL_PRODUCT
        < component_count * feature_count * rows
    )
    return CHUNK_ROWS if is_faster and not rows % CHUNK_ROWS else rows


def _flatten_runs(array: Array) -> Array:
    return array.reshape(-1, array.shape[-1])


def _split_into_chunks(array: Array, length: int) -> Array:
    return array.reshape(-1, array.shape[-1] // length, length).swapaxes(0, 1)
