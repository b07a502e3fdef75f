"""The arithmetic of an E-step: features, log-densities, their softmax and the weighted sums.

It is one module because Numba's cache notices changes only in a kernel's own file.
"""

from math import factorial

import numpy as np

from em.engine.compilation import (
    compile_for,
    declare_input,
    define_helper,
    define_primitive,
    iterate_lanes,
)
from em.engine.params import Array

# The floor on a log-density, relative to its row's largest. Above it, products stay clear of slow
# subnormal numbers. No path of a Markov chain gains by it: it is far below the two least likely
# transitions that lead to the likeliest state and back.
MIN_LOG_DENSITY = -310.0
CHUNK_CELLS = 2**15  # features and responsibilities that stay in cache together
MIN_CHUNK_ROWS, MAX_CHUNK_ROWS = 120, 504
CACHE_LINE_BYTES = 64
MAX_DIRECT_SUMS = 1200  # OpenBLAS copies the operands of a product with more results than this.
MIN_BAND_FEATURES = 32

LN2 = 0.6931471805599453
LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # n × LN2_HIGH is exact
MANTISSA_BITS, EXPONENT_BIAS = 52, 1023
ROUNDING_SHIFT = 1.5 * 2**MANTISSA_BITS + EXPONENT_BIAS  # Adding it leaves an integer.
SQRT_HALF_BITS = int(np.sqrt(0.5).view(np.int64))
EXP_SERIES = tuple(1 / factorial(power) for power in range(12, -1, -1))
LOG_SERIES = tuple(2 / power for power in range(21, 0, -2))


# ---- exp and log, which the C library does not vectorize


@define_helper
def evaluate_polynomial(coefficients: tuple[float, ...], x: float) -> float:
    value = coefficients[0]
    for coefficient in coefficients[1:]:
        value = value * x + coefficient
    return value


@define_primitive(np.exp)
def compute_exp(x: float) -> float:
    """eˣ = 2ⁿ · eʳ, with n the integer nearest x / ln 2, for |x| < 700."""
    shifted = x * (1 / LN2) + ROUNDING_SHIFT
    n = shifted - ROUNDING_SHIFT
    power_of_two = np.int64(np.float64(shifted).view(np.int64) << MANTISSA_BITS).view(np.float64)
    return evaluate_polynomial(EXP_SERIES, x - n * LN2_HIGH - n * LN2_LOW) * power_of_two


@define_primitive(np.log)
def compute_log(x: float) -> float:
    """ln x = n ln 2 + 2 artanh((m − 1) / (m + 1)), with m = x / 2ⁿ between √½ and √2, for x ≥ 1."""
    n = (np.float64(x).view(np.int64) - SQRT_HALF_BITS) >> MANTISSA_BITS
    m = x * np.int64((EXPONENT_BIAS - n) << MANTISSA_BITS).view(np.float64)
    s = (m - 1) / (m + 1)
    return np.int32(n) * LN2 + s * evaluate_polynomial(LOG_SERIES, s * s)


@define_primitive(np.maximum)
def compute_maximum(first: float, second: float) -> float:
    """Return the larger, or NaN if `first` is NaN. It is a single instruction."""
    return second if second > first else first


# ---- The steps


@define_helper
def fill_features(features: Array, values: Array, pairs: Array) -> None:
    """Write 1, the `values` (columns, rows), and the product of each of the `pairs` (2, any) of
    columns into `features` (1 + columns + pairs, rows)."""
    column_count, row_count = values.shape
    for row in iterate_lanes(row_count):
        features[0, row] = 1
    for column in range(column_count):
        cells = np.ascontiguousarray(values[column])
        for row in iterate_lanes(row_count):
            features[1 + column, row] = cells[row]
    for pair in range(pairs.shape[1]):
        left, right = features[1 + pairs[0, pair]], features[1 + pairs[1, pair]]
        product = features[1 + column_count + pair]
        for row in iterate_lanes(row_count):
            product[row] = left[row] * right[row]


@define_helper
def exponentiate_relative(joint: Array) -> tuple[Array, Array]:
    """Replace each log-density in `joint` (runs, k, rows) by its density over its row's largest.
    Return the logs (runs, rows) of the largest, and the sums (runs, rows) of the ratios."""
    run_count, k, row_count = joint.shape
    peaks, totals = np.empty((run_count, row_count)), np.empty((run_count, row_count))
    for run in iterate_lanes(run_count):
        for row in iterate_lanes(row_count):
            peaks[run, row], totals[run, row] = joint[run, 0, row], 0.0
        for component in range(1, k):
            for row in iterate_lanes(row_count):
                peaks[run, row] = compute_maximum(peaks[run, row], joint[run, component, row])
        for component in range(k):
            for row in iterate_lanes(row_count):
                difference = joint[run, component, row] - peaks[run, row]
                ratio = compute_exp(compute_maximum(difference, MIN_LOG_DENSITY))
                joint[run, component, row] = ratio
                totals[run, row] += ratio
    return peaks, totals


@define_helper
def apply_softmax(joint: Array, weights: Array) -> Array:
    """Replace log(weight × density) in `joint` (runs, k, rows) by the responsibilities times the
    row `weights` (rows,). Return each row's log-likelihood (runs, rows)."""
    run_count, k, row_count = joint.shape
    logliks, totals = exponentiate_relative(joint)
    for run in iterate_lanes(run_count):
        for row in iterate_lanes(row_count):
            logliks[run, row] += compute_log(totals[run, row])
            totals[run, row] = weights[row] / totals[run, row]
        for component in range(k):
            for row in iterate_lanes(row_count):
                joint[run, component, row] *= totals[run, row]
    return logliks


@define_primitive(lambda row_count, cells_per_row: row_count)
def choose_chunk_rows(row_count: int, cells_per_row: int) -> int:
    """Return how many rows to process at once. The interpreter gains nothing by chunks."""
    return min(max(CHUNK_CELLS // cells_per_row // 16 * 16 + 8, MIN_CHUNK_ROWS), MAX_CHUNK_ROWS)


# ---- The kernels


@compile_for(declare_input(4, "C"), declare_input(3), "i8[:, ::1]", declare_input(2))
def run_linear_e_step(
    coefficients: Array, values: Array, pairs: Array, weights: Array
) -> tuple[Array, Array]:
    """Return the log-likelihoods (tables, runs) and feature sums (tables, features, runs × k) of a
    log-density that is linear in the features of `fill_features`.

    Args:
        coefficients: Shape (tables, runs on each table, k, features).
        values: Shape (tables or 1, columns, rows).
        pairs: As for `fill_features`.
        weights: Shape (tables or 1, rows).
    """
    table_count, run_count, k, feature_count = coefficients.shape
    component_count, row_count = run_count * k, values.shape[-1]
    logliks = np.zeros((table_count, run_count))
    sums = np.zeros((table_count, feature_count, component_count))
    chunk_rows = choose_chunk_rows(row_count, feature_count + component_count)
    band_size = MAX_DIRECT_SUMS // component_count
    band_size = band_size if band_size >= MIN_BAND_FEATURES else feature_count
    for table in range(table_count):
        own_coefficients = coefficients[table].reshape(component_count, feature_count)
        for begin in range(0, row_count, chunk_rows):
            end = min(begin + chunk_rows, row_count)
            features = allocate_aligned(feature_count, end - begin)
            joint = allocate_aligned(component_count, end - begin)
            row_weights = np.ascontiguousarray(weights[table % len(weights), begin:end])

            fill_features(features, values[table % len(values), :, begin:end], pairs)
            np.dot(own_coefficients, features, joint)
            row_logliks = apply_softmax(joint.reshape(run_count, k, end - begin), row_weights)
            accumulate(logliks[table], row_logliks @ row_weights)
            for first in range(0, feature_count, band_size):
                band = slice(first, first + band_size)
                accumulate(sums[table, band], features[band] @ joint.T)
    return logliks, sums


@define_helper
def allocate_aligned(row_count: int, column_count: int) -> Array:
    """Return an empty matrix that begins on a cache line, which speeds up products by half."""
    buffer = np.empty(row_count * column_count + CACHE_LINE_BYTES // 8)
    begin = -np.int64(buffer.ctypes.data) % CACHE_LINE_BYTES // 8
    return buffer[begin : begin + row_count * column_count].reshape(row_count, column_count)


@define_helper
def accumulate(total: Array, addend: Array) -> None:
    flat_total, flat_addend = total.reshape(total.size), addend.reshape(total.size)
    for index in iterate_lanes(total.size):
        flat_total[index] += flat_addend[index]


@compile_for(declare_input(3), "i8[:, ::1]")
def compute_product_features(values: Array, pairs: Array) -> Array:
    """Return the features (tables, any, rows) of `fill_features` for each table of `values`."""
    table_count, column_count, row_count = values.shape
    features = np.empty((table_count, 1 + column_count + pairs.shape[1], row_count))
    for table in range(table_count):
        fill_features(features[table], values[table], pairs)
    return features


run_softmax = compile_for("f8[:, :, ::1]", declare_input(1, "C"))(apply_softmax)
run_exponentiation = compile_for("f8[:, :, ::1]")(exponentiate_relative)
