"""Settings for a process that runs one task of ours and ends. A program that imports the package keeps its own."""

import atexit
import gc
import os


def dedicate() -> None:
    """Call it before numpy is loaded."""
    # OpenBLAS's threads spin between calls, on the cores that `threads` needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Searching the libraries' objects for cycles, as they load and at the end, adds a third to their loading.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
