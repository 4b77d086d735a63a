"""The trigger form, and the release that a run asks for. A run can choose a label, a window and a smaller ε."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from airflow.sdk import Param

from privgeo_tasks.contract import Contract, Window
from privgeo_tasks.errors import InputError
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import Job, checked_label

PARAMETERS = ("label", "start", "end", "epsilon")
TEXT = ["null", "string"]
NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def fields(contract: Contract) -> dict[str, Any]:
    """Return the form's fields. Each is text, since Airflow's number and date boxes change or drop what is typed."""
    most = contract.privacy.epsilon
    offered = {
        "label": Param(
            None,
            "The release's name. The default is its window's dates, or `all`. A new label spends again.",
            title="Label",
            type=TEXT,
        ),
        "start": Param(None, f"The window's start in {contract.timezone}, as 2024-03-01.", title="From", type=TEXT),
        "end": Param(None, "The window's end, which is excluded, as 2024-04-01.", title="To", type=TEXT),
        "epsilon": Param(
            None,
            f"At most the contract's {most:g}, which is the default.",
            title="ε",
            type=[*TEXT, "number"],  # programs send a number
            examples=[f"{most:g}"],  # without these, Airflow shows a box that rewrites 0.0 as 0 while you type 0.05
            minimum=0.01,
            maximum=most,
        ),
    }
    if contract.windows_are_snapshots and not contract.schedule:  # it has no windows
        del offered["start"], offered["end"]
    return offered


@dataclass(frozen=True)
class Answers:
    """What was typed into the form, checked as far as it can be without the contract."""

    label: str | None
    dates: tuple[str, str] | None
    epsilon: float | None

    @classmethod
    def read(cls, conf: Mapping[str, Any], is_manual: bool) -> "Answers":
        if unknown := sorted(set(conf) - set(PARAMETERS)):  # Airflow would ignore it, and release with the defaults
            raise InputError(f"There is no parameter {unknown[0][:100]!r}. Write one of {', '.join(PARAMETERS)}.")
        label, start, end, epsilon = ("" if conf.get(name) is None else str(conf[name]).strip() for name in PARAMETERS)
        if (label or start or end) and not is_manual:
            raise InputError("A backfill names each release after its own window. Leave Label, From and To empty.")
        if bool(start) != bool(end):
            raise InputError("Give both From and To.")
        if start:
            Window.parse(start, end)
        if epsilon and not NUMBER.fullmatch(epsilon):
            raise InputError(f"ε cannot be {epsilon[:100]!r}. Write a number with a point, such as 0.5.")
        return cls(
            checked_label(label) if label else None,
            (start, end) if start else None,
            float(epsilon) if epsilon else None,
        )


@dataclass(frozen=True)
class Request:
    """The release that a run asks for."""

    job: Job
    options: list[str]  # those of `privgeo stage` that name the same job

    @classmethod
    def of(cls, contract: Contract, answers: Answers, window: Window | None) -> "Request":
        if contract.time and not window:
            raise InputError("This contract releases by window. Give From and To.")
        job = Job.request(
            Home.locate(), contract, label=answers.label, window=window, epsilon=answers.epsilon, pinned=True
        )
        options = ["--pinned", f"--label={job.label}"]
        if window:
            options += [f"--from={window.start.isoformat()}", f"--to={window.end.isoformat()}"]
        if answers.epsilon is not None:
            options.append(f"--epsilon={answers.epsilon}")
        return cls(job, options)
