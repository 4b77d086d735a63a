"""`privgeo replay`: a release made again from its source and key, and compared."""

from privgeo_tasks.commands.options import AllTime, ContractFile, End, Label, Start, released_job


def replay(
    contract: ContractFile, label: Label = None, start: Start = None, end: End = None, all_time: AllTime = False
) -> None:
    """Rebuild a release from its source and key. Compares every byte; spends and publishes nothing."""
    from privgeo_tasks.pipeline import replay as replaying

    job = released_job(contract, label, start, end, all_time)
    replaying.replay(job)
    print(f"The source and the key give {job.dataset}/{job.label} again, byte for byte.")
