"""Ways to shorten start-up, which is most of a small run. They are for the command's own process only."""

import atexit
import gc
import os
import sys


def collect_garbage_rarely() -> None:
    """Make the garbage collector run seldom, since it would keep rescanning the objects that imports make."""
    gc.set_threshold(500_000, 20, 20)  # a whole run makes about half as many
    atexit.register(gc.freeze)


def let_idle_blas_threads_sleep() -> None:
    """Keep OpenBLAS's threads from spinning on every other core when NumPy or SciPy loads. It changes no result."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # a power of 2, in processor cycles; the default is 28


class _NoPandas:
    """An import hook that makes pandas seem not to be installed."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def load_arrow_without_pandas() -> None:
    """Keep pyarrow from importing pandas, as it does on its first array. It remembers that the import failed."""
    import pyarrow

    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pyarrow.array([])
    finally:
        sys.meta_path.remove(finder)


def prepare_further_process() -> None:
    """Give a process that the command has started the same quick start."""
    collect_garbage_rarely()
    load_arrow_without_pandas()
