"""Process-wide settings, which a command may make and a library may not."""

import atexit
import ctypes
import gc
import platform

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_process() -> None:
    # Importing PyTorch makes many objects that never die. Do not search them for cycles, now or at the end.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    if platform.libc_ver()[0] == "glibc":
        # Keep freed tensors for the next batch. Otherwise each batch has its memory mapped and zeroed anew.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 * 2**20)
