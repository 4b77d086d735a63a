"""What the Airflow UI says about a DAG. It quotes no free text from the contract, so it needs no escaping."""

from privgeo_airflow import failures
from privgeo_tasks.contract import Contract

TASKS = """
| Task | Reads | Does |
|---|---|---|
| `ingest` | the source | Types and bounds the declared columns, and freezes a snapshot |
| `allocate` | no records | Reserves the whole release in the ledger |
| `perturb` | the snapshot | Measures locations, with noise |
| `synthesize` | the snapshot | Measures attributes, with noise |
| `repair` | no records | Makes the geometry valid |
| `score` | the snapshot | Scores the release, with noise |
| `gate` | no records | Checks geometry, budget and KS, then promotes and updates this DAG's Asset |

Clearing a task or a run is safe: a label pays once, and gives the same bytes again.
Marking a task as a success promotes nothing, since the gate believes only the ledger.
"""
UNPAUSING = (
    "**Unpausing this DAG with its switch releases the latest settled window at once.** "
    "The Trigger and Backfill dialogs never unpause it: they run what you submit, and it pauses again.\n\n"
)


def summary(contract: Contract) -> str:
    """Return the DAG's one-line description."""
    return f"Release {contract.dataset} by {contract.geometry.method} at ε={contract.privacy.epsilon:g}"


def markdown(contract: Contract) -> str:
    """Return the DAG's docs."""
    privacy = contract.privacy
    composition = (
        "Each window has the whole cap to itself; releases whose windows overlap share it."
        if contract.windows_are_disjoint
        else "Every new label spends from that one cap."
    )
    return (
        f"{UNPAUSING if contract.schedule else ''}"
        f"Each run makes one release of `{contract.dataset}` at ε={privacy.epsilon:g}, δ={privacy.delta:g}, "
        f"within a cap of ε={privacy.budget.epsilon:g}, δ={privacy.budget.delta:g}. {composition} "
        f"**Ledger**, in the menu, shows what is left.\n{TASKS}\n"
        f"A failed task's log gives the reason, and what was spent.\n\n{failures.table()}\n"
    )
