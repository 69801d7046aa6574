"""How the numba kernels are compiled.

Most kernels allocate nothing, which lets numba drop its reference counting: that would otherwise
cost more than the arithmetic on small programs. Indices are unsigned so that it also drops its
test for negative ones.
"""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts. Each subroutine is compiled again for every new type, or constant, that it is called with.
signed: Any = np.int64
unsigned: Any = np.uint64
flag: Any = np.bool_

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return _cached(function, _OPTIONS)


def subroutine(function: Function, **options: Any) -> Function:
    """Compile a function that only kernels call."""
    return numba.jit(function, nopython=True, no_cpython_wrapper=True, **_OPTIONS, **options)


def inlined(function: Function) -> Function:
    """A subroutine that is compiled into its caller, since a call copies every array's header."""
    return subroutine(function, forceinline=True)


def summation(function: Function) -> Function:
    """A subroutine that may add its terms in any order, and so several at once."""
    return subroutine(function, fastmath={"reassoc"})


def allocating(function: Function) -> Function:
    """A subroutine that may make arrays, where its arithmetic outweighs that."""
    return numba.jit(function, nopython=True, no_cpython_wrapper=True, **_OPTIONS | {"_nrt": True})


def allocating_kernel(function: Function) -> Function:
    """A kernel that may make arrays."""
    return _cached(function, _OPTIONS | {"_nrt": True})


def _cached(function: Function, options: dict[str, Any]) -> Function:
    """numba watches only a kernel's own file, so an upgrade would keep its old subroutines.

    It names the cache after the function, which is therefore named after all the sources.
    """
    function.__qualname__ += f"_{_digest_of_sources()}"
    return numba.jit(function, nopython=True, nogil=True, cache=True, **options)


@cache
def _digest_of_sources() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


@cache
def _announce() -> None:
    print("plancast: compiling its solver, once for this installation.", file=sys.stderr)


class _Notice(event.Listener):
    def on_start(self, started: Any) -> None:
        if str(started.data["dispatcher"].py_func.__module__).startswith(__package__):
            _announce()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
