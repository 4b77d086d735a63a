"""The contracts in $PRIVGEO_CONTRACTS."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from privgeo_tasks.contract import Contract, load_contract
from privgeo_tasks.errors import InputError

EXAMPLES = Path(__file__).parents[2] / "examples"


@dataclass
class Catalogue:
    """The contracts that get a DAG, by their files, and why the others get none."""

    contracts: dict[Path, Contract] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def dag_id(dataset: str) -> str:
    return f"privgeo_{dataset}"


def read() -> Catalogue:
    """Load every contract in the folder."""
    folder = Path(os.environ.get("PRIVGEO_CONTRACTS") or EXAMPLES).expanduser().absolute()
    if not folder.is_dir():
        return Catalogue(problems=[f"PRIVGEO_CONTRACTS is {folder}, which is not a folder."])
    catalogue = Catalogue()
    by_dataset = defaultdict[str, dict[Path, Contract]](dict)
    for path in sorted(filter(_is_contract, folder.iterdir())):
        try:
            contract = load_contract(path)
            by_dataset[contract.dataset][path] = contract
        except InputError as error:
            catalogue.problems.append(error.message)
    for dataset, contracts in by_dataset.items():
        if len(contracts) == 1:
            catalogue.contracts |= contracts
        else:  # picking one could release under the wrong terms
            catalogue.problems.append(f"{' and '.join(map(str, contracts))} share the dataset {dataset!r}. Keep one.")
    return catalogue


def _is_contract(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") and not path.name.startswith(".")
