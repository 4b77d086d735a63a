"""What a failed task tells its operator: the reason, what was spent, and what to do next."""

import re
import textwrap

from privgeo_tasks.common import wording
from privgeo_tasks.errors import BudgetRefused, GateBlocked, InputError, PrivgeoError
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.workspace.job import Job

# By exit code: the failure's name, and what to do next.
FAILURES = {
    InputError.exit_code: (
        "Refused",
        "Fix the cause, then clear this run. To change Label, From, To or ε, trigger a new run.",
    ),
    BudgetRefused.exit_code: (
        "Over the cap",
        "Trigger again with a smaller ε, or have the custodian raise the cap, which weakens the guarantee.",
    ),
    GateBlocked.exit_code: (
        "Blocked",
        "Clear this run to rebuild its files at no cost. If the scores are acceptable, the custodian can promote it "
        "for free with `privgeo judge`; then clear `gate`. Otherwise change the contract, and trigger a new Label.",
    ),
    PrivgeoError.exit_code: (
        "Crashed",
        "Airflow tries twice more. If those fail, fix the cause and clear this run, which never pays twice.",
    ),
}
LOG_COLUMNS = 72  # Airflow's log view does not wrap
FIELDS = {"--label": "Label", "--from": "From", "--to": "To", "--epsilon": "ε"}
OPTION = re.compile(rf"`[^`]*`|({'|'.join(FIELDS)})\b")  # a command between backticks keeps its options


def explain(error: PrivgeoError, job: Job | None) -> list[str]:
    """Return the lines for the task's log, in the form's words."""
    name, remedy = FAILURES[error.exit_code]
    reason = OPTION.sub(lambda found: FIELDS.get(found[1], found[0]), error.logged)
    lines = [f"{name}. {reason}" if not reason.startswith(name) else reason, _spent(job), f"Next: {remedy}"]
    return [sentence for line in lines for sentence in re.split(r"\n+|(?<=[a-z0-9`%]\.) (?=[A-Z])", line)]


def wrapped(lines: list[str]) -> list[str]:
    """Wrap lines to the width of the log view, keeping paths and labels whole."""
    wrapper = textwrap.TextWrapper(LOG_COLUMNS, break_long_words=False, break_on_hyphens=False)
    return [part for line in lines for part in wrapper.wrap(line)]


def table() -> str:
    """Return each failure and its remedy, as Markdown."""
    rows = (f"| {name} | {remedy} |" for name, remedy in FAILURES.values())
    return "\n".join(["| The log says | Do |", "|---|---|", *rows])


def _spent(job: Job | None) -> str:
    """Say what the ledger holds against the job's label."""
    if job is None:
        return "Spent: nothing by this task."
    try:
        with Ledger.of(job.home, read_only=True) as ledger:
            account = ledger.account(job.dataset)
    except PrivgeoError:
        return "Spent: unknown, since the ledger cannot be read."
    usage = account.usage_by_label().get(job.label) if account else None
    if not (usage and usage.spent):
        return f"Spent: nothing on the Label {job.label}."
    return f"Spent: {wording.percent(usage.spent)} of the cap on the Label {job.label}, over all its runs."
