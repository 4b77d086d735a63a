"""The files that together hold one layer."""

import glob
from pathlib import Path

SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
SQLITE_JOURNALS = ("-wal", "-shm", "-journal")


def layer_files(layer: Path) -> list[Path]:
    """Return a layer's file and those that its format keeps beside it, as far as they exist."""
    parts = [layer, *(Path(f"{layer}{ending}") for ending in SQLITE_JOURNALS)]
    if layer.suffix.lower() == ".shp":
        namesakes = sorted(layer.parent.glob(f"{glob.escape(layer.stem)}.*"))
        parts += [path for path in namesakes if path.suffix.lower() in SHAPEFILE_PARTS]
    return [path for path in parts if path.exists()]
