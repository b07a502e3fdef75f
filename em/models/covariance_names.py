"""The names and descriptions of the covariance models."""

from em.engine.covariances import COVARIANCE_CODES
from em.errors import DataError
from em.limits import MAX_COLUMNS

MAX_COMMON_AXES_COLUMNS = 30  # With more, EVE and VVE take hundreds of iterations to converge.
COVARIANCE_TYPES = {
    "full": "VVV",
    "tied": "EEE",
    "diag": "VVI",
    "tied_diag": "EEI",
    "spherical": "VII",
    "tied_spherical": "EII",
}
COVARIANCE_DESCRIPTIONS = {
    "EII": "one spherical covariance matrix shared by all groups",
    "VII": "a spherical covariance matrix for each group",
    "EEI": "one diagonal covariance matrix shared by all groups",
    "VEI": "diagonal covariance matrices of equal shape",
    "EVI": "diagonal covariance matrices of equal volume",
    "VVI": "a diagonal covariance matrix for each group",
    "EEE": "one full covariance matrix shared by all groups",
    "VEE": "covariance matrices of equal shape and orientation",
    "EVE": "covariance matrices of equal volume and orientation",
    "VVE": "covariance matrices of equal orientation",
    "EEV": "covariance matrices of equal volume and shape",
    "VEV": "covariance matrices of equal shape",
    "EVV": "covariance matrices of equal volume",
    "VVV": "a full covariance matrix for each group",
}


def get_covariance_code(covariance: str) -> str:
    """Return the mclust code of `covariance`, which is a name in `COVARIANCE_TYPES` or a code."""
    names = [*COVARIANCE_TYPES, *COVARIANCE_CODES]
    if covariance not in names:
        message = f"The covariance shape must be one of {', '.join(names)}, got {covariance!r}."
        raise DataError(message, parameter="covariance", value=covariance)
    return COVARIANCE_TYPES.get(covariance, covariance)


def list_covariance_codes(column_count: int) -> list[str]:
    """Return the codes worth comparing on `column_count` standardized columns, simplest first.

    The spherical models are left out. On standardized columns they are special cases of EEI and
    VEI that take their shape from the data without paying for it.
    """
    if column_count == 1:
        return ["EEE", "VVV"]
    codes = [code for code in COVARIANCE_CODES if not code.endswith("II")]
    if column_count > MAX_COMMON_AXES_COLUMNS:
        codes = [code for code in codes if not code.endswith("VE")]
    return [code for code in codes if code.endswith("I") or column_count <= MAX_COLUMNS]
