"""How this package's loops are compiled.

Numba's cache notices edits only to a kernel's own file: after changing a subroutine or a table,
delete `__pycache__`.
"""

from numba import njit
from numba.extending import register_jitable

kernel = njit(cache=True, error_model="numpy", no_cfunc_wrapper=True)

# Compiled only for calls from kernels, since wrappers for Python would slow the first start.
subroutine = register_jitable(error_model="numpy")
