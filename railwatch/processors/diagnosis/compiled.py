"""How the hot loops are compiled."""

from numba import njit

# Reordered sums and fused multiply-adds let LLVM vectorise. The order depends on a loop's length
# alone, so results repeat bit for bit. NaN and infinity keep their meaning.
kernel = njit(
    cache=True,
    fastmath={"reassoc", "contract", "nsz", "arcp"},
    error_model="numpy",
    no_cfunc_wrapper=True,
)
