"""Any registered model, named in `AnalysisSpec.model`."""

from collections.abc import Mapping

from pydantic import TypeAdapter, ValidationError

from em.analysis.base import Analysis
from em.analysis.inputs import AnalysisInput
from em.engine.model import Model
from em.errors import DataError
from em.models.registry import get_model_class


class CustomModelAnalysis(Analysis):
    @classmethod
    def make_variants(cls, inputs: AnalysisInput) -> Mapping[str, Model]:
        spec = inputs.spec
        model_class = get_model_class(str(spec.model))
        try:
            model = TypeAdapter(model_class).validate_python(spec.model_options)
        except ValidationError as error:
            message = f"model_options do not suit {spec.model}. {error.errors()[0]['msg']}."
            raise DataError(message, parameter="model_options") from None
        group_count = spec.fixed_group_count
        return {
            "": model.with_options(k=group_count) if group_count and model.has_groups else model
        }
