"""python -m benchmarks [NAME ...]"""

import pkgutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import benchmarks

for name in sys.argv[1:] or [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]:
    if name != "__main__" and hasattr(module := import_module(f"benchmarks.{name}"), "run"):
        print(f"\n# {name}: {module.__doc__.splitlines()[0]}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            module.run(Path(scratch))
