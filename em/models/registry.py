"""The models that saved files and analysis specs can name."""

from em.engine.model import Model
from em.errors import DataError

MODELS: dict[str, type[Model]] = {}


def register_model[M: type[Model]](model_class: M) -> M:
    """A class decorator that registers a model under its class name."""
    MODELS[model_class.__name__] = model_class
    return model_class


def get_model_class(name: str) -> type[Model]:
    if name not in MODELS:
        raise DataError(
            f"There is no model “{name}”. The registered models are {', '.join(MODELS)}.",
            parameter="model",
            value=name,
        )
    return MODELS[name]
