"""`privgeo mock`: made-up rows in the schema of a contract's release."""

from functools import partial

from privgeo_tasks.commands import options
from privgeo_tasks.workspace.home import Home


def mock(
    contract: options.ContractFile,
    rows: options.Rows,
    output: options.OutputFile,
    start: options.Start = None,
    end: options.End = None,
    seed: options.Seed = None,
) -> None:
    """Make up rows in the release's schema, from the contract alone. It reads no records."""
    import numpy as np

    from privgeo_tasks.contract import load_contract
    from privgeo_tasks.release import output_file
    from privgeo_tasks.reruns import own_source, saving
    from privgeo_tasks.reruns.mock import NOTICE, mock_frame, mock_rows

    output_file.checked_format(output, Home.locate())
    terms = load_contract(contract)
    window, frame = options.window_of(terms, start, end), mock_frame(terms)
    terms.check_window(window)
    table = mock_rows(terms, window, frame, rows, np.random.default_rng(seed))
    saving.save(table, NOTICE, frame, output, partial(own_source.refuse_to_replace, terms))
    print(f"Wrote {rows:,} rows to {output}", NOTICE, sep="\n")
