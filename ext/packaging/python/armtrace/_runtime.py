"""The C++ runtime. Two copies in one process would clash, so the wheel's is only for systems that have none."""

import ctypes
import functools
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
FOLDER = PACKAGE / "runtime"


@functools.cache
def provide() -> bool:
    """Loads the runtime into this process, and says whether that took the wheel's copy."""
    took_copy = False
    for name in "libgcc_s.so.1", "libstdc++.so.6":
        try:
            ctypes.CDLL(name)
        except OSError:
            ctypes.CDLL(str(FOLDER / name))
            took_copy = True
    return took_copy
