"""Settings of the process itself, for moving many records."""

import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_process() -> None:
    """Call at the start, and again once the models are loaded: what lives then is never scanned."""
    # Batches are short-lived and hold no cycles; the default threshold rescans them constantly.
    gc.freeze()
    gc.set_threshold(100_000, 20, 20)
    if platform.libc_ver()[0] == "glibc":
        # Otherwise every fetch buffer is mapped, faulted in page by page, and unmapped.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
