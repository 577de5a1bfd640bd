"""How this package calls Numba."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])
INTERNAL: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


def kernel(function: F) -> F:
    """Compile on first use, and cache on disk if there is a place to write. The call releases the GIL."""
    compiled = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    with suppress(RuntimeError):  # A read-only install with no home.
        compiled.enable_caching()
    return cast(F, compiled)


def helper(function: F) -> F:
    """Compile a function that only kernels call and that allocates nothing.

    Reference counting is off, because threads that share an array would contend for its counter.
    """
    return cast(F, numba.njit(function, **INTERNAL))


def inlined(function: F) -> F:
    """A helper for inner loops, whose vectors must stay in registers."""
    return cast(F, numba.njit(function, forceinline=True, **INTERNAL))


def spliced(function: F) -> F:
    """A part of a kernel, which is compiled only with it. That is quicker for one that calls large helpers."""
    return cast(F, numba.njit(function, inline="always"))


class _FirstCompilation(event.Listener):
    announced = False

    def on_start(self, started: event.Event) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith("advshape."):
            self.announced = True
            logging.getLogger(__name__).info("compiling kernels for this CPU; later runs reuse them")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompilation())
