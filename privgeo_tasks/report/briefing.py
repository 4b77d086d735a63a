"""Forecasts at half, once and twice the contract's ε, put into words for the terminal and for a page."""

import textwrap
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from privgeo_tasks.common import files, wording
from privgeo_tasks.contract import Contract
from privgeo_tasks.forecast import scoring
from privgeo_tasks.forecast.counts import USEFUL_ERROR
from privgeo_tasks.forecast.outlook import Forecast, forecast
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.ledger import Account, admission, entries
from privgeo_tasks.privacy.plan import make_plan
from privgeo_tasks.release.promise import Promise
from privgeo_tasks.report import page, words
from privgeo_tasks.scores.budget import linked_columns

FACTORS = (0.5, 1, 2)
TEXT_WIDTH = 100

Line = tuple[str, list[str]]


@dataclass(frozen=True)
class Briefing:
    """What `privgeo plan` says of a contract, before any record is read."""

    contract: Contract
    rows: int
    forecasts: list[Forecast]
    remedies: list[str]

    @classmethod
    def of(cls, contract: Contract, rows: int, frame: Frame, account: Account | None) -> "Briefing":
        if account:
            admission.check_contract(account, contract)
        variants = [scoring.at_epsilon(contract, factor * contract.privacy.epsilon) for factor in FACTORS]
        forecasts = [forecast(variant, rows, frame, account) for variant in variants]
        return cls(contract, rows, forecasts, scoring.remedies(contract, rows) if forecasts[1].fault else [])

    @property
    def chosen(self) -> Forecast:
        """The forecast at the contract's own ε."""
        return self.forecasts[FACTORS.index(1)]

    @property
    def is_sound(self) -> bool:
        """Whether the ledger would admit the release, and the gate is likely to pass it."""
        return self.chosen.gate == "likely to pass" and self.chosen.budget.releases_that_fit > 0

    def verdict(self) -> tuple[str, str]:
        """A headline, and what follows from it."""
        chosen, budget = self.chosen, self.chosen.budget
        spent, share, _ = _budget_shares(chosen)
        takes = f"It takes {share} of the lifetime budget"
        if not budget.releases_that_fit:
            return "The ledger would refuse this release.", f"{takes}, of which {spent} is already spent or reserved."
        if chosen.fault:
            helps = f" What would help: {'; or '.join(self.remedies)}." if self.remedies else ""
            return "The gate is likely to block this release.", f"That is because {chosen.fault}{helps}"
        if chosen.gate == "in doubt":
            return "The gate may block this release.", "There are barely enough records for this ε and these columns."
        more = budget.releases_that_fit - 1
        room = f"room for {more:,} more like it" if more else "no room for another like it"
        earlier = f", on top of {spent} that is already spent or reserved" * (budget.left_before < 1)
        return "The gate is likely to pass this release.", f"{takes}{earlier}, which leaves {room}."

    def sections(self) -> dict[str, list[Line]]:
        """The table of forecasts, by section. Each line has a cell for each ε."""
        sections = {
            "Privacy": [
                self._line("Best guess about one unit, right in 100 tries", lambda f: str(f.best_guesses_in_100))
            ],
            "Lifetime budget": [
                self._line("Already spent or reserved", lambda f: _budget_shares(f)[0]),
                self._line("This release takes", lambda f: _budget_shares(f)[1]),
                self._line("Left afterwards", lambda f: _budget_shares(f)[2]),
                self._line("Releases like it that fit", lambda f: f"{f.budget.releases_that_fit:,}"),
            ],
            "Counts": list(self._count_lines()),
            "Typical displacement": list(self._displacement_lines()),
            "Most by which a share is misstated": [
                (words.subject(name, self.contract), [wording.percent(f.distances[name]) for f in self.forecasts])
                for name in self.chosen.distances
            ],
            "Gate": [
                self._line("Widest band", lambda f: wording.percent(max(f.bands.values())) if f.bands else "none"),
                self._line("Outlook", lambda f: f.gate.removeprefix("likely to ")),
            ],
        }
        return {title: lines for title, lines in sections.items() if lines}

    def notes(self) -> list[str]:
        """The caveats that apply to these forecasts."""
        contract, chosen = self.contract, self.chosen
        guessed = [name for name, column in contract.columns.items() if not column.has_domain]
        notes = {
            "At this ε the guarantee rules out very little. Choose a smaller one.": chosen.best_guesses_in_100 == 100,
            "These are typical errors, from the contract and the number of records alone. Yours may be half or twice "
            "as large.": True,
            "Bands this wide let a poor release pass. Go by the errors, and not by the gate.": (
                not chosen.fault and max(chosen.bands.values(), default=0) > words.WIDE_BAND
            ),
            f"These have no `values` or `bounds`, so their errors are guesses: {words.listed(guessed)}.": guessed,
            "Records, counts and errors are all of the rows that remain after `max_records`. Counts may be far below "
            "the source's.": contract.privacy.person,
            "The budget is that of a window with no release yet.": contract.windows_are_disjoint,
            "The gate also blocks if most links between columns, or to place, are lost. That depends on the records, "
            "so it is not forecast. Many columns for few records make it likely.": (
                contract.gate.require_links and len(linked_columns(contract)) > 1
            ),
            "Errors and bands are shares of all rows. A column that is mostly null has far larger ones among its "
            "values, which `privgeo check` takes into account.": any(
                each.nullable for each in contract.columns.values()
            ),
            "The gate's spatial thresholds are not forecast.": contract.gate.spatial_thresholds(),
        }
        return [note for note, applies in notes.items() if applies]

    def as_json(self) -> dict[str, Any]:
        about = {"dataset": self.contract.dataset, "rows": self.rows, "epsilon": self.chosen.epsilon}
        forecasts = list(map(asdict, self.forecasts))
        return about | {"forecasts": forecasts, "remedies": self.remedies, "notes": self.notes()}

    def as_text(self) -> str:
        chosen, sections = self.chosen, self.sections()
        split = [(part.purpose, ["", wording.percent(part.share), ""]) for part in chosen.split]
        sections |= {"Split of ε": split} if split else {}
        width = max(len(label) for lines in sections.values() for label, _ in lines)

        def row(label: str, cells: list[str]) -> str:
            return f"  {label:<{width}}{''.join(f'{cell:>11}' for cell in cells)}".rstrip()

        table = [row("", [f"ε={each.epsilon:g}" for each in self.forecasts])]
        for title, lines in sections.items():
            table += [title, *(row(*line) for line in lines)]
        heading = f"{self.contract.dataset}: {self.rows:,} records at ε={chosen.epsilon:g}. Nothing was read or spent."
        verdict, *notes = (textwrap.fill(text, TEXT_WIDTH) for text in [" ".join(self.verdict()), *self.notes()])
        return "\n".join([heading, verdict, "", *table, "", *notes])

    def as_page(self, contract_file: Path | None = None) -> str:
        """The page to sign. It names the contract's file and its digest, so that an approval is of that text alone."""
        contract = self.contract
        return page.render(
            "plan.html",
            briefing=self,
            contract=contract,
            today=entries.today()[:10],
            contract_file=contract_file and (contract_file.name, files.digest_file(contract_file)),
            promise=Promise.of(contract),
            caution=words.caution(contract.privacy.epsilon, contract.privacy.delta),
            uses=words.uses(contract, make_plan(contract), max(self.chosen.displacements_m.values(), default=None)),
            domains={name: words.domain(column) for name, column in contract.columns.items()},
        )

    def _line(self, label: str, cell: Callable[[Forecast], str]) -> Line:
        return label, list(map(cell, self.forecasts))

    def _count_lines(self) -> Iterator[Line]:
        if self.chosen.area_error:
            yield self._line("Error of an area's count", lambda f: f"±{wording.about(f.area_error or 0)}")
        for file in self.chosen.table_margins:
            yield f"95% margin in {file}", [f"±{each.table_margins[file]:,}" for each in self.forecasts]
        if not (counts := [each.counts for each in self.forecasts if each.counts]):
            return
        for size in counts[0].errors:
            yield f"Error for an area with {size:,} records", [f"±{wording.about(c.errors[size])}" for c in counts]
        yield f"Records for a count within {USEFUL_ERROR:.0%}", [wording.about(c.useful_records) for c in counts]
        yield f"Finest grid with counts within {USEFUL_ERROR:.0%}", [wording.length(c.useful_side_m) for c in counts]

    def _displacement_lines(self) -> Iterator[Line]:
        for vertices in self.chosen.displacements_m:
            label = f"A feature with {vertices} vertices" if vertices > 1 else "A point"
            label = "Each vertex" if self.contract.geometry.protect == "vertex" else label
            yield label, [wording.length(each.displacements_m[vertices]) for each in self.forecasts]


def _budget_shares(outlook: Forecast) -> tuple[str, str, str]:
    """What is spent, what the release takes and what is left, rounded so that they add up to 100%."""
    budget = outlook.budget
    spent, takes = round(1 - budget.left_before, 3), round(budget.takes, 3)
    left = f"{max(0, 1 - spent - takes):.1%}" if budget.releases_that_fit else "refused"
    return f"{spent:.1%}", f"{takes:.1%}" if takes else "<0.1%", left
