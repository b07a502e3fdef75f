"""Slow results of a fit that the Checks tab, the workbook and the report share."""

from collections.abc import Callable
from functools import wraps
from weakref import WeakKeyDictionary

from em.engine.progress import Progress
from em.engine.result import Fit


def cache_per_fit[T](function: Callable[[Fit, Progress], T]) -> Callable[[Fit, Progress], T]:
    """Keep the result of `function(fit, progress)` for as long as `fit` exists."""
    results = WeakKeyDictionary[Fit, T]()

    @wraps(function)
    def get_result(fit: Fit, progress: Progress) -> T:
        if fit not in results:
            results[fit] = function(fit, progress)
        return results[fit]

    return get_result
