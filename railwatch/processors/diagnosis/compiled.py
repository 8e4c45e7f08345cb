"""How the hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordered sums and fused multiply-adds let LLVM vectorise. The order depends on a loop's length
# alone, so results repeat bit for bit. NaN and infinity keep their meaning.
_OPTIONS = {
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    return njit(cache=True, **_OPTIONS)(function)


def step(function: Function) -> Function:
    """Compile a function into the kernels that call it. It needs no wrapper, so this is quick."""
    return register_jitable(no_rewrites=True, **_OPTIONS)(function)
