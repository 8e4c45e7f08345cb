"""How the hot loops are compiled.

A kernel is called from Python and cached on disk. A step is compiled into the kernels that call
it, which is quick because it needs no wrapper. Numba's cache notices edits only to a kernel's own
file: after changing a step or a table, delete `__pycache__`.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import intrinsic, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def _decorator(compiler: Callable[..., Any], **options: Any) -> Callable[[Function], Function]:
    return cast(
        Callable[[Function], Function],
        compiler(error_model="numpy", no_cfunc_wrapper=True, **options),
    )


# Reordered sums and fused multiply-adds let LLVM vectorise. The order depends on a loop's length
# alone, so results repeat bit for bit. NaN and infinity keep their meaning.
_VECTORISED = {"reassoc", "contract", "nsz", "arcp"}
kernel = _decorator(njit, cache=True, fastmath=_VECTORISED)
# A step that stayed a call would round one way when just compiled and another from the cache.
step = _decorator(register_jitable, no_rewrites=True, forceinline=True, fastmath=_VECTORISED)

# Arithmetic as written, for a reading on a limit must land exactly on the edge of its band.
exact_kernel = _decorator(njit, cache=True)
exact_step = _decorator(register_jitable)


def _borrow(_: Any, array: Any) -> Any:
    """A kernel's own argument, as a view that counts no references: its caller keeps it alive.

    Every slice of a counted array costs two atomic operations.
    """

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        view.meminfo = view.meminfo.type(None)
        return view._getvalue()

    return array(array), generate


borrowed: Callable[[Any], Any] = cast(Any, intrinsic(_borrow))
