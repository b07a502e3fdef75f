"""Kernels: functions that Numba compiles, with an on-disk cache where one is usable.

A kernel is loaded on its first call, because Numba is slow to import. A server must not wait for
that, or for the compiler. After `interpret_until_loaded`, each kernel that has a signature runs as
plain Python until `load_kernels` has finished. Its loops use `iterate_lanes`, so that the same
source is a scalar loop for the compiler and a single NumPy operation for the interpreter.
"""

import threading
from collections.abc import Callable, Iterable
from functools import partial, wraps
from typing import Any

import numpy as np

JIT_OPTIONS: Any = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}

_kernels: list[Kernel[..., Any]] = []
_unregistered_helpers: list[tuple[Callable[..., Any], Callable[..., Any]]] = []
_lock = threading.RLock()
_is_interpreting = False


class Kernel[**P, R]:
    """`function`, compiled for `signature` or, with None, for the arguments of each call."""

    def __init__(self, function: Callable[P, R], signature: str | None = None) -> None:
        self.function, self.signature = function, signature
        self._dispatcher: Callable[P, R] | None = None
        self._uses_cache = True
        _kernels.append(self)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if _is_interpreting and self.signature:
            return self.function(*args, **kwargs)
        try:
            return (self._dispatcher or self.load())(*args, **kwargs)
        except Exception:
            if self.signature or not self._disable_cache():
                raise
            return self(*args, **kwargs)

    def load(self) -> Callable[P, R]:
        """Return the dispatcher, with the code for `signature` read from the cache or compiled."""
        with _lock:
            import numba

            _register_helpers()
            while self._dispatcher is None:
                try:
                    decorator = numba.njit(self.signature, cache=self._uses_cache, **JIT_OPTIONS)
                    self._dispatcher = decorator(self.function)
                except Exception:
                    if not self._disable_cache():
                        raise
            return self._dispatcher

    def _disable_cache(self) -> bool:
        """Return whether it was in use. A damaged or unwritable cache can raise any exception."""
        used_cache, self._uses_cache = self._uses_cache, False
        if used_cache:
            self._dispatcher = None
        return used_cache


def compile_for[**P, R](*types: str) -> Callable[[Callable[P, R]], Kernel[P, R]]:
    """Decorate a kernel that can also be interpreted, given its arguments' Numba `types`."""
    return partial(Kernel, signature=f"({', '.join(types)},)")


def declare_input(dimension_count: int, layout: str = "A") -> str:
    """Return the type of a float array that a kernel only reads: contiguous ("C") or any ("A")."""
    return f"Array(float64, {dimension_count}, '{layout}', readonly=True)"


def define_helper[F: Callable[..., Any]](function: F) -> F:
    """Decorate a function that kernels call."""
    _unregistered_helpers.append((function, function))
    return function


def define_primitive[F: Callable[..., Any]](
    interpreted: Callable[..., Any],
) -> Callable[[F], Callable[..., Any]]:
    """Decorate the compiled form of a helper for which the interpreter calls `interpreted`."""

    def decorate(compiled: F) -> Callable[..., Any]:
        @wraps(compiled)
        def primitive(*args: Any) -> Any:
            return interpreted(*args)

        _unregistered_helpers.append((primitive, compiled))
        return primitive

    return decorate


@define_primitive(lambda count: [slice(count)])
def iterate_lanes(count: int) -> Iterable[Any]:
    """Return the indices of a loop whose `count` iterations are independent."""
    return range(np.uint64(count))  # Signed indices would be tested for wraparound.


def interpret_until_loaded() -> None:
    global _is_interpreting
    _is_interpreting = True


def load_kernels() -> None:
    """Load every kernel that has a signature, and stop interpreting."""
    global _is_interpreting
    for kernel in _kernels:
        if kernel.signature:
            kernel.load()
    _is_interpreting = False


def load_cached_kernels() -> bool:
    """Run `load_kernels` unless it would have to compile. Return whether it finished."""
    from numba.core.event import Event, Listener, install_listener

    loading_thread = threading.current_thread()

    class CacheMiss(BaseException):
        """It is no Exception, so that `Kernel.load` does not take it for a damaged cache."""

    class CompilerGuard(Listener):
        def on_start(self, event: Event) -> None:
            if threading.current_thread() is loading_thread:
                raise CacheMiss

        def on_end(self, event: Event) -> None:
            pass

    try:
        with install_listener("numba:compile", CompilerGuard()):
            load_kernels()
    except CacheMiss:
        return False
    return True


def _register_helpers() -> None:
    from numba.extending import overload

    while _unregistered_helpers:
        helper, compiled = _unregistered_helpers.pop()
        register = overload(helper, jit_options=JIT_OPTIONS | {"forceinline": True}, strict=False)
        register(lambda *args, compiled=compiled: compiled)
