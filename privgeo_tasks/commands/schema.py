"""`privgeo schema`: the contract's JSON Schema."""

import json


def schema() -> None:
    """Print the contract's JSON Schema, for completion in an editor."""
    from privgeo_tasks.contract import reference

    print(json.dumps(reference.schema(), indent=2))
