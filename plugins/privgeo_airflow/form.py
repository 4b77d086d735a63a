"""The trigger form, and the release that a run asks for. A run can choose a label, a window and a smaller ε."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from airflow.sdk import Param

from privgeo_tasks.contract import Contract, Window
from privgeo_tasks.errors import InputError
from privgeo_tasks.home import Home
from privgeo_tasks.job import Job

TEXT = ["null", "string"]


def fields(contract: Contract) -> dict[str, Any]:
    whole_days = contract.schedule is None or contract.schedule.split()[:2] == ["0", "0"]
    moment: dict[str, Any] = {"type": TEXT, "format": "date"} if whole_days else {"type": TEXT}
    return {
        "label": Param(
            None,
            "The release's name. The default is its window's dates, or `all`. A new label spends again.",
            title="Label",
            type=TEXT,
            maxLength=80,
        ),
        "start": Param(None, f"The window's start, in {contract.timezone}.", title="From", **moment),
        "end": Param(None, "The window's end, which is excluded.", title="To", **moment),
        "epsilon": Param(
            None,
            f"At most the contract's {contract.privacy.epsilon:g}, which is the default.",
            title="ε",
            type=["null", "number"],
            minimum=0.01,
            maximum=contract.privacy.epsilon,
        ),
    }


@dataclass(frozen=True)
class Request:
    job: Job
    options: list[str]  # those of `privgeo stage` that name the same job

    @classmethod
    def of_run(cls, contract: Contract, conf: Mapping[str, Any], interval: Window | None, is_manual: bool) -> "Request":
        known = fields(contract)
        if unknown := sorted(set(conf) - set(known)):  # Airflow would ignore it, and release with the defaults
            raise InputError(f"There is no parameter {unknown[0][:100]!r}. Write one of {', '.join(known)}.")
        label, start, end, epsilon = (conf.get(name) for name in ("label", "start", "end", "epsilon"))
        if bool(start) != bool(end):
            raise InputError("Give both `start` and `end`.")
        if (label or start) and not is_manual:
            raise InputError("A backfill names each release after its own window. Remove `label`, `start` and `end`.")
        # The Trigger button sets an interval unasked, which must not become the window of a label that was typed.
        window = Window.parse(start, end, contract.timezone) if start and end else None if label else interval
        if contract.time and not window:
            raise InputError("This contract releases by window. Give `start` and `end`.")
        job = Job.request(Home.locate(), contract, label=label or None, window=window, epsilon=epsilon, pinned=True)
        options = ["--pinned", f"--label={job.label}"]
        if window:
            options += [f"--from={window.start.isoformat()}", f"--to={window.end.isoformat()}"]
        if epsilon is not None:
            options.append(f"--epsilon={epsilon}")
        return cls(job, options)
