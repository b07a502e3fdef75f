"""The 14 covariance models of Celeux and Govaert (1995), named as in mclust.

A component's covariance is Σₖ = λₖ Dₖ Aₖ Dₖᵀ: a volume λ, a diagonal shape A with determinant 1 and
an orthogonal orientation D. The three letters of a code say, in that order, whether each is Equal
across components, Variable, or the Identity.

Given scatter matrices Sₖ and row counts nₖ, the M-step minimises Σₖ nₖ (log|Σₖ| + tr Σₖ⁻¹Sₖ). Nine
models have a closed form. VEI, VEE, VEV, EVE and VVE take a few steps of coordinate descent from
the current covariances, which keeps EM monotone and has the same fixed points.
"""

from dataclasses import dataclass

import numpy as np

from em.engine.linalg import (
    compute_cholesky,
    decompose_symmetric,
    get_diagonal,
    invert_symmetric,
    pool_covariances,
    to_diagonal_matrices,
)
from em.engine.params import Array

COVARIANCE_CODES = (
    *("EII", "VII", "EEI", "VEI", "EVI", "VVI"),
    *("EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"),
)
# Rescaling one column takes a matrix out of these models, so their fit depends on the units.
UNIT_DEPENDENT_CODES = frozenset({"EII", "VII", "EVE", "VVE", "EEV", "VEV"})
# In these models one variance can be raised without changing the others.
FLOORED_CODES = frozenset({"EEI", "VVI", "EEE", "VVV"})

VOLUME_ITERATIONS = 2  # alternations between the volumes and a common shape, per M-step
COLUMNS_PER_ROTATION = 8  # With many columns, common axes take several rotations per M-step.
MAX_ROTATIONS = 8
MAX_STEP_HALVINGS = 6  # of the rotation of common axes
FLOOR_TOLERANCE = 1e-6  # A variance within this fraction of its floor is on it.


@dataclass(frozen=True, eq=False)
class CovarianceModel:
    """The constraints `code` on the covariance matrices of `d` columns.

    `min_variances` (d,) is a floor under each column's variance, for the `FLOORED_CODES` only.
    """

    code: str
    d: int
    min_variances: Array | None = None

    @property
    def is_diagonal(self) -> bool:
        return self.code[2] == "I" or self.d == 1

    @property
    def is_tied(self) -> bool:
        return "V" not in self.code

    @property
    def is_linear(self) -> bool:
        """Whether the model's matrices form a linear space."""
        return len(set(self.code) - {"I"}) == 1

    def count_parameters(self, k: int) -> int:
        d = self.d
        copies = {"I": 0, "E": 1, "V": k}
        sizes = (1, d - 1, d * (d - 1) // 2)
        return sum(copies[letter] * size for letter, size in zip(self.code, sizes, strict=True))

    # ---- The M-step

    def restrict(self, scatter: Array, counts: Array, current: Array | None = None) -> Array:
        """Return the likeliest matrices (..., k, d, d) of this model.

        Args:
            scatter: Each component's unconstrained covariance estimate (..., k, d, d).
            counts: The components' row counts (..., k), or anything proportional to them.
            current: Where the iterative models start. Without it `scatter` is only projected into
                the model, which leaves unchanged any matrices that are already in it.
        """
        current = scatter if current is None else current
        if self.is_diagonal and self.code != "VVV":
            variances = self.restrict_variances(get_diagonal(scatter), counts, current)
            return to_diagonal_matrices(variances)
        covariances = self._restrict_correlated(scatter, counts, current)
        if self.min_variances is None or not np.count_nonzero(
            get_diagonal(covariances) < self.min_variances
        ):
            return covariances
        # The floor is exact for one column at a time. Where it is not, the step may be no gain.
        previous = self._raise_to_floor(self._restrict_correlated(current, counts, current))
        options = np.stack([self._raise_to_floor(covariances), previous])
        precisions, logdets = invert_symmetric(options)
        losses = logdets + (precisions * covariances).sum(axis=(-2, -1))
        return np.where((losses[1] < losses[0])[..., None, None], options[1], options[0])

    def _raise_to_floor(self, covariances: Array) -> Array:
        """Return `covariances` (..., d, d) with each variance raised to `min_variances`, and the
        regression of the other columns on it unchanged. A constant column has no regression."""
        assert self.min_variances is not None
        variances = get_diagonal(covariances)
        shortfalls = np.maximum(self.min_variances - variances, 0)
        slopes = covariances / (variances + FLOOR_TOLERANCE * self.min_variances)[..., None, :]
        slopes = np.where(shortfalls[..., :, None] > 0, np.eye(self.d), slopes)
        return covariances + slopes * shortfalls[..., None, :] @ slopes.mT

    def restrict_variances(self, variances: Array, counts: Array, current: Array) -> Array:
        """`restrict` for the `variances` (..., k, d) along axes that are already chosen."""
        k, d = variances.shape[-2:]
        volume_letter, shape_letter = self.code[0], self.code[1]
        weights = (counts / np.add.reduce(counts, axis=-1, keepdims=True))[..., None, :]
        if shape_letter == "I":
            variances = variances.mean(axis=-1, keepdims=True).repeat(d, axis=-1)
        if volume_letter == "E" and shape_letter == "V":
            volumes = np.exp(np.log(variances).mean(axis=-1, keepdims=True))
            variances = variances * (weights @ volumes / volumes)
        elif volume_letter == "E":
            variances = (weights @ variances).repeat(k, axis=-2)
        elif shape_letter == "E":
            # With a common shape, traces are proportional to volumes.
            volumes = np.add.reduce(get_diagonal(current), axis=-1, keepdims=True)
            for _ in range(VOLUME_ITERATIONS):
                common = weights @ (variances / volumes)
                volumes = np.add.reduce(variances / common, axis=-1, keepdims=True) / d
            variances = volumes * common
        if self.min_variances is not None:
            variances = np.maximum(variances, self.min_variances)
        return variances

    def _restrict_correlated(self, scatter: Array, counts: Array, current: Array) -> Array:
        k, d = scatter.shape[-3], self.d
        match self.code:
            case "VVV":
                return scatter
            case "EEE":
                return pool_covariances(scatter, counts).repeat(k, axis=-3)
            case "EVV":
                volumes = np.exp(invert_symmetric(scatter)[1] / d)[..., None, None]
                return scatter * (pool_covariances(volumes, counts) / volumes)
            case "VEE":
                volumes = np.trace(current, axis1=-2, axis2=-1)[..., None, None]
                common = pool_covariances(scatter / volumes, counts)
                volumes = (invert_symmetric(common)[0] * scatter).sum((-2, -1), keepdims=True) / d
                return volumes * common
            case "EEV" | "VEV":
                variances, axes = decompose_symmetric(scatter)
            case _:
                axes = _find_common_axes(current)
                if current is not scatter:
                    axes = self._improve_common_axes(axes, scatter, counts, current)
                variances = np.vecdot(axes.mT, axes.mT @ scatter)
        variances = self.restrict_variances(variances, counts, current)
        return axes * variances[..., None, :] @ axes.mT

    def _improve_common_axes(
        self, axes: Array, scatter: Array, counts: Array, current: Array
    ) -> Array:
        """Return axes (..., 1, d, d) that fit `scatter` at least as well as the given `axes`."""
        for _ in range(min(1 + self.d // COLUMNS_PER_ROTATION, MAX_ROTATIONS)):
            rotated = axes.mT @ scatter @ axes
            variances = self.restrict_variances(get_diagonal(rotated), counts, current)
            axes = axes @ _find_rotation(rotated, counts[..., None] / variances)
        return axes

    # ---- Standard errors

    def compute_directions(self, value: Array) -> Array:
        """Return a basis (m, k, d, d) of the model's tangent space at `value` (k, d, d)."""
        changes = sum(self._build_generators(value)) @ value
        return changes + changes.mT

    def compute_curvature(self, value: Array, gradient: Array) -> Array:
        """Return the Hessian (m, m) of t ↦ `gradient` · Σ(t), where Σ(t) is a path within the
        model that leaves `value` along `compute_directions`."""
        rotations, stretches = self._build_generators(value)
        both = rotations + stretches

        def trace_products(left: Array, right: Array) -> Array:
            return left.reshape(len(left), -1) @ right.mT.reshape(len(right), -1).T

        quadratic = (
            trace_products(gradient @ both, value @ both.mT)
            + trace_products(gradient @ rotations, (both + stretches) @ value)
            + trace_products(gradient @ stretches, stretches @ value)
        )
        return quadratic + quadratic.T

    def find_floored(self, value: Array) -> Array:
        """Return which variances (k, d) are on their floor."""
        floor = 0 if self.min_variances is None else self.min_variances
        return get_diagonal(value) <= floor * (1 + FLOOR_TOLERANCE)

    def _build_generators(self, value: Array) -> tuple[Array, Array]:
        """Return matrices W and X (m, k, d, d) such that exp(W) exp(X) Σ exp(X)ᵀ exp(W)ᵀ stays
        in the model for any linear combination of them. W rotates, and X stretches.

        Each is written in a basis of each component in which its Σ is diagonal.
        """
        k, d, _ = value.shape
        volume_letter, shape_letter, orientation_letter = list(self.code)
        is_rotated = self.code in UNIT_DEPENDENT_CODES and not self.is_diagonal
        if not is_rotated:
            bases = compute_cholesky(value)
        elif orientation_letter == "V":
            bases = decompose_symmetric(value)[1]
        else:
            bases = _find_common_axes(value)
        inverses = np.linalg.inv(bases)

        def spread_over_components(letter: str, matrices: Array) -> Array:
            owners = {"I": np.empty((0, k)), "E": np.ones((1, k)), "V": np.eye(k)}[letter]
            return (owners[:, None, :, None, None] * matrices[:, None]).reshape(-1, k, d, d)

        unit = np.eye(d)
        first, second = np.triu_indices(d, 1)
        pairs = unit[first, :, None] * unit[second, None, :]
        if self.code[0] == self.code[1]:
            scalings = spread_over_components(volume_letter, to_diagonal_matrices(unit))
        else:
            volumes = spread_over_components(volume_letter, unit[None])
            shapes = spread_over_components(shape_letter, to_diagonal_matrices(unit[1:] - unit[0]))
            scalings = np.concatenate([volumes, shapes])
        if is_rotated:
            # A rotation of an elongated ellipse leaves its own breadth after a small angle.
            deviations = np.sqrt(get_diagonal(inverses @ value @ bases))
            ratios = deviations[:, first] / deviations[:, second]
            angles = np.minimum(ratios, 1 / ratios).min(axis=0)[:, None, None]
            rotations = spread_over_components(orientation_letter, angles * (pairs - pairs.mT))
            stretches = np.concatenate([scalings, np.zeros_like(rotations)])
            rotations = np.concatenate([np.zeros_like(scalings), rotations])
        else:
            shears = spread_over_components(orientation_letter, pairs + pairs.mT)
            stretches = np.concatenate([scalings, shears])
            rotations = np.zeros_like(stretches)

        is_free = ~(stretches.any(axis=-1) & self.find_floored(value)).any(axis=(1, 2))
        return bases @ rotations[is_free] @ inverses, bases @ stretches[is_free] @ inverses


def _find_rotation(scatter: Array, precisions: Array) -> Array:
    """Return a rotation R (..., 1, d, d) that does not raise Σₖⱼ precisionsₖⱼ (RᵀSₖR)ⱼⱼ.

    The best angle for each pair of axes alone has a closed form (Flury and Gautschi 1986). All
    pairs turn at once, by half as much until that helps.
    """
    variances = get_diagonal(scatter)
    contrasts = precisions[..., :, None] - precisions[..., None, :]
    differences = variances[..., None, :] - variances[..., :, None]
    sines = np.add.reduce(contrasts * scatter, axis=-3, keepdims=True)
    cosines = np.add.reduce(contrasts * differences, axis=-3, keepdims=True) / 2
    tangents = np.tan(np.arctan2(sines, cosines) / 4)
    skew = (tangents - tangents.mT) / 2

    identity = np.eye(scatter.shape[-1])
    max_loss = (precisions * variances).sum(axis=(-2, -1)) * (1 + 1e-14)
    for _ in range(MAX_STEP_HALVINGS):
        rotation = np.linalg.solve(identity - skew, identity + skew)  # the Cayley transform
        loss = (precisions * np.vecdot(rotation.mT, rotation.mT @ scatter)).sum(axis=(-2, -1))
        is_worse = (loss > max_loss)[..., None, None, None]
        if not is_worse.any():
            return rotation
        skew = np.where(is_worse, skew / 2, skew)
    return np.where(is_worse, identity, rotation)


def _find_common_axes(covariances: Array) -> Array:
    """Return the eigenvectors (..., 1, d, d) that matrices (..., k, d, d) share, if they commute.

    They are those of any weighted sum. Unequal weights keep symmetric components from giving the
    sum a repeated eigenvalue.
    """
    weights = np.sqrt(np.arange(1, covariances.shape[-3] + 1))
    return decompose_symmetric(pool_covariances(covariances, weights))[1]
