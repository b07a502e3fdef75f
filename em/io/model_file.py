"""Fitted models as JSON. docs/model-format.md describes the format."""

import json
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
from pydantic import TypeAdapter, ValidationError

from em.engine.covariates import Covariate, CovariateDesign
from em.engine.encoding import Encoding
from em.engine.marginals import CategoricalMarginal
from em.engine.model import Model
from em.engine.predictor import Predictor, bind_placeholder, validate_params
from em.engine.threads import numerical_context
from em.errors import DataError
from em.inference.diagnostics import list_measured_columns
from em.io.model_schema import Header, ModelDocument
from em.models.registry import get_model_class
from em.version import __version__

VERSION = 2
MAX_BYTES = 50_000_000

type File = str | PathLike[str] | BinaryIO


def save(
    fit: Predictor,
    file: File,
    names: Sequence[str] | None = None,
    order: Mapping[str, Any] | None = None,
) -> None:
    """Write what is needed to assign new rows. The fitted rows are not written.

    Args:
        fit: A fitted or loaded model of a registered class.
        file: A path or a binary file.
        names: A name for each group.
        order: For a series, the "time" and "sequence" columns that arranged its rows.
    """
    content = serialize_model(fit, names, order)
    if isinstance(file, str | PathLike):
        Path(file).write_bytes(content)
    else:
        file.write(content)


def load(file: File) -> Predictor:
    """Read a saved model from a path or a binary `file`. It matches new columns by name."""
    if isinstance(file, str | PathLike):
        with Path(file).open("rb") as opened:
            return load(opened)
    return parse_model(file.read(MAX_BYTES + 1))


def serialize_model(
    fit: Predictor, names: Sequence[str] | None = None, order: Mapping[str, Any] | None = None
) -> bytes:
    """Return the content of the file that `save` writes."""
    model, design = fit.model, fit.encoding.design
    get_model_class(type(model).__name__)
    names = fit.names if names is None else names
    if names is not None and len(names) != fit.group_count:
        message = f"Give one name for each of the {fit.group_count} groups, got {len(names)}."
        raise DataError(message, parameter="names")
    options = [option.name for option in fields(cast(Any, model)) if option.init]
    document = {
        "format": "em-lab-model",
        "version": VERSION,
        "written_by": f"EM Lab {__version__}",
        "model": type(model).__name__,
        "options": {name: getattr(model, name) for name in options},
        "columns": [
            {
                "name": name,
                "used": name in fit.columns,
                "position": fit.columns.index(name) if name in fit.columns else 0,
                "scale": fit.scales.get(name),
                "categories": fit.categories.get(name),
            }
            for name in fit.encoding.inputs
        ],
        "covariates": [vars(covariate) for covariate in design.covariates] if design else [],
        "details": {**fit.encoding.details, **(fit.support.dump() if fit.can_impute else {})},
        "params": dict(fit.params),
        "groups": fit.component_groups,
        "names": None if names is None else list(map(str, names)),
        "order": fit.order if order is None else dict(order),
        "preparation": dict(fit.preparation),
    }
    return json.dumps(document, indent=1, ensure_ascii=False, default=_to_json).encode()


@numerical_context()
def parse_model(content: bytes) -> Predictor:
    """Invert `serialize_model`."""
    if len(content) > MAX_BYTES:
        size = MAX_BYTES // 10**6
        raise DataError(f"A saved model has at most {size} MB. Choose its .json file.")
    content = content.removeprefix(b"\xef\xbb\xbf")
    try:
        version = Header.model_validate_json(content).version
    except ValidationError as error:
        message = "This is not a model saved by EM Lab. Choose the .json file it gave you."
        raise DataError(message) from error
    if not 1 <= version <= VERSION:
        raise DataError("This model was saved by a newer EM Lab, or is damaged. Update EM Lab.")
    try:
        return _build_predictor(ModelDocument.model_validate_json(content))
    except (ValidationError, DataError) as error:
        detail = str(error) if isinstance(error, DataError) else _describe_first_error(error)
        raise DataError(f"This model file is damaged. Save the model again. {detail}") from error


def _build_predictor(document: ModelDocument) -> Predictor:
    model: Model = TypeAdapter(get_model_class(document.model)).validate_python(document.options)
    encoding = _build_encoding(document)
    specs = bind_placeholder(model, encoding).parameter_specs
    params = validate_params(model, encoding, specs, document.params)
    if missing_names := specs.keys() - params.keys():
        raise DataError(f"It lacks the parameter “{min(missing_names)}”.")
    if document.groups is not None and len(document.groups) != model.k:
        raise DataError(f"“groups” must hold {model.k} numbers.")
    predictor = Predictor(
        model=model,
        encoding=encoding,
        working_params=params,
        working_specs=specs,
        component_groups=tuple(document.groups) if document.groups else None,
        names=None if document.names is None else tuple(document.names),
        order=cast(Mapping[str, Any] | None, document.order),
        preparation=document.preparation,
    )
    _validate_against_marginals(predictor)
    return predictor


def _build_encoding(document: ModelDocument) -> Encoding:
    """Saved parameters are in the table's units, so the encoding standardizes nothing."""
    used = [column for column in document.columns if column.used]
    used.sort(key=lambda column: column.position)
    design = None
    if document.covariates:
        covariates = tuple(Covariate(c.name, tuple(c.categories)) for c in document.covariates)
        term_count = 1 + sum(len(covariate.term_labels) for covariate in covariates)
        design = CovariateDesign(covariates, np.zeros(term_count), np.ones(term_count))
    return Encoding(
        inputs=tuple(column.name for column in document.columns),
        columns=tuple(column.name for column in used),
        centre=np.zeros(len(used)),
        spread=np.ones(len(used)),
        steps=np.zeros(len(used)),
        scales={column.name: column.scale for column in used if column.scale},
        categories={column.name: tuple(column.categories) for column in used if column.categories},
        design=design,
        details=document.details,
    )


def _validate_against_marginals(predictor: Predictor) -> None:
    categorical_columns: set[Hashable] = {
        predictor.columns[marginal.column]
        for marginal in predictor.marginals
        if isinstance(marginal, CategoricalMarginal)
    }
    if categorical_columns != predictor.categories.keys():
        raise DataError("Its categories do not match its model.")
    if not predictor.scales.keys() <= set(list_measured_columns(predictor)):
        raise DataError("Only measurements can have a scale.")
    if predictor.names is not None and len(predictor.names) != predictor.group_count:
        raise DataError(f"“names” must hold {predictor.group_count} names.")


def _describe_first_error(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc'])) or 'The file'}: {first['msg']}."


def _to_json(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
