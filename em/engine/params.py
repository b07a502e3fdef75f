"""Named parameter arrays.

Inside the engine every array has a leading axis of *runs*, so that many starts, or many
bootstrap tables, go through one NumPy call. Users see one run, without that axis.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Index = Array | slice | int | list[int] | None


class Params(Mapping[str, Array]):
    """An immutable mapping of names to arrays, which can also be read as attributes."""

    def __init__(self, **fields: Array) -> None:
        object.__setattr__(self, "__dict__", fields)

    def __getitem__(self, name: str) -> Array:
        return self.__dict__[name]

    def __getattr__(self, name: str) -> Array:
        raise AttributeError(f"There is no parameter {name!r}, only {', '.join(self)}.")

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("Parameters are immutable; use replace().")

    def __iter__(self) -> Iterator[str]:
        return iter(self.__dict__)

    def __len__(self) -> int:
        return len(self.__dict__)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Params) or self.keys() != other.keys():
            return False
        return all(np.array_equal(value, other[name]) for name, value in self.items())

    def __or__(self, other: Params) -> Params:
        return Params(**(self.__dict__ | other.__dict__))

    def __repr__(self) -> str:
        return f"Params({', '.join(f'{name}={value!r}' for name, value in self.items())})"

    @property
    def runs(self) -> int:
        return len(next(iter(self.__dict__.values())))

    def replace(self, **fields: Array) -> Params:
        return Params(**(self.__dict__ | fields))

    def only(self, names: Iterable[str]) -> Params:
        return Params(**{name: self[name] for name in names})

    def map(self, function: Callable[[Array], Array]) -> Params:
        return Params(**{name: function(value) for name, value in self.__dict__.items()})

    def take(self, runs: Index) -> Params:
        """Select `runs`. An integer drops the run axis, and None adds it."""
        return Params(**{name: value[runs] for name, value in self.__dict__.items()})

    def put(self, runs: Array, other: Params) -> Params:
        """Return a copy in which the runs at indices `runs` hold `other`."""
        result = self.map(np.array)
        for name, value in result.items():
            value[runs] = other[name]
        return result


def concatenate_params(parts: Sequence[Params], axis: int = 0) -> Params:
    return Params(
        **{name: np.concatenate([part[name] for part in parts], axis) for name in parts[0]}
    )
