"""What each stage leaves for the next. All of it is public: the contract, and what follows from noisy answers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from privgeo_tasks.common import files
from privgeo_tasks.contract import Column

# perturb/     partitions of x_m and y_m
# synthesize/  partitions of the same lengths, with each column as in `Records`; and columns.json
# repair/      data.parquet
# score/       scores.json
# perturb/ and synthesize/ also hold expected.json
DATA_NAME = "data.parquet"


def save_columns(folder: Path, columns: Mapping[str, Column]) -> None:
    """The released columns, each with its domain: declared, or paid for."""
    files.write_json(
        folder / "columns.json", {name: column.model_dump(mode="json") for name, column in columns.items()}
    )


def load_columns(folder: Path) -> dict[str, Column]:
    return {name: Column.model_validate(column) for name, column in files.read_json(folder / "columns.json").items()}


def save_expected(folder: Path, distances: Mapping[str, float]) -> None:
    """The KS or total variation that the mechanism's own noise is likely to cause, by column or by axis."""
    files.write_json(folder / "expected.json", distances)


def load_expected(folder: Path) -> dict[str, float]:
    distances: dict[str, float] = files.read_json(folder / "expected.json")
    return distances


def save_facts(folder: Path, facts: Mapping[str, Any]) -> None:
    """What a stage has to say about the released geometry. The certificate publishes it."""
    files.write_json(folder / "facts.json", facts)


def load_facts(work: Path) -> dict[str, Any]:
    return {key: fact for path in sorted(work.glob("[!.]*/facts.json")) for key, fact in files.read_json(path).items()}
