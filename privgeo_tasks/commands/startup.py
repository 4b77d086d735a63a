"""Start-up is most of a small run. These trim it, for the command's own process only."""

import atexit
import gc
import sys


def collect_garbage_rarely() -> None:
    """Importing makes a great many objects that live for ever, and the default collector keeps rescanning them."""
    gc.set_threshold(50_000, 20, 20)
    atexit.register(gc.freeze)


class _NoPandas:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def load_arrow_without_pandas() -> None:
    """On its first array, pyarrow imports pandas to see whether it was given a Series. A failure it remembers."""
    import pyarrow

    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pyarrow.array([])
    finally:
        sys.meta_path.remove(finder)
