"""What to expect of a release at one ε. It reads no records and changes no account."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from privgeo_tasks.common import wording
from privgeo_tasks.contract import Contract
from privgeo_tasks.forecast import areas, scoring
from privgeo_tasks.forecast.counts import CountErrors
from privgeo_tasks.forecast.spending import Part, parts_of
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.ledger import Account, admission
from privgeo_tasks.measurements import lattice
from privgeo_tasks.methods import method_of
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.privacy.filters import Spend
from privgeo_tasks.privacy.plan import make_plan

COUNTS_SHOWN = (10, 100, 1000, 10_000)
LARGEST_AREA = 0.25  # of all records; nearer the whole, errors shrink again
VERTICES_SHOWN = (1, 4, 100)
CLOSE_CALL = 0.7  # the gate's answer is in doubt if this share of the rows would change it

GateOutlook = Literal["likely to pass", "in doubt", "likely to block"]


@dataclass(frozen=True)
class Budget:
    """What a release takes of the budget, in shares of the cap. Parallel windows count as not yet released."""

    left_before: float
    takes: float
    releases_that_fit: int


@dataclass(frozen=True)
class Counts:
    """The typical errors of counts, and how large an area must be for its count to be useful."""

    errors: dict[int, float]  # by the number of records in an area
    useful_records: float
    useful_side_m: float


@dataclass(frozen=True)
class Forecast:
    """The likely cost, errors and gate verdict of one release."""

    epsilon: float
    best_guesses_in_100: int
    split: list[Part]
    budget: Budget
    counts: Counts | None
    area_error: float | None  # typical, of an area's count, where a code locates the records
    table_margins: dict[str, int]  # at 95%, by file
    displacements_m: dict[int, float]  # the median, by the number of vertices that a feature has
    distances: dict[str, float]  # KS or total variation, by column and axis
    bands: dict[str, float]
    gate: GateOutlook
    fault: str | None


def forecast(contract: Contract, rows: int, frame: Frame, account: Account | None) -> Forecast:
    """Forecast a release of so many rows. With no account, the whole budget is taken to be left."""
    privacy, plan = contract.privacy, make_plan(contract)
    scores, fault = scoring.likely_scores(contract, plan, rows), scoring.likely_fault(contract, rows)
    is_close = not fault and scoring.likely_fault(contract, max(1, round(CLOSE_CALL * rows)))
    has_cells = method_of(contract).scores_locations and not contract.source.area
    return Forecast(
        epsilon=privacy.epsilon,
        best_guesses_in_100=wording.best_guesses(privacy.epsilon, privacy.delta),
        split=parts_of(plan, privacy.epsilon),
        budget=_budget(account or admission.new_account(contract, plan), admission.spend_of(contract, plan)),
        counts=_counts(CountErrors.of(contract, plan), rows, frame) if has_cells else None,
        area_error=areas.area_error(contract, plan) if contract.source.area else None,
        table_margins=areas.table_margins(contract, plan),
        displacements_m=_displacements_m(contract, plan, frame),
        distances={score.subject: score.noisy_distance for score in scores.distances},
        bands={score.subject: scores.band(score, contract.gate.max_ks) for score in scores.distances if score.is_gated},
        gate="likely to block" if fault else "in doubt" if is_close else "likely to pass",
        fault=fault,
    )


def _budget(account: Account, spend: Spend) -> Budget:
    if account.parallel_windows:
        account = account.with_only(held for held in account.bookings.values() if not held.window)
    quote = account.quote(spend)
    return Budget(quote.left, quote.requested, account.room_for(spend))


def _counts(errors: CountErrors, rows: int, frame: Frame) -> Counts:
    west, south, east, north = frame.bounds_m
    return Counts(
        {records: errors.typical(records) for records in COUNTS_SHOWN if records <= LARGEST_AREA * rows},
        errors.useful_records,
        errors.useful_side_m(rows, (east - west) * (north - south)),
    )


def _displacements_m(contract: Contract, plan: Sequence[Charge], frame: Frame) -> dict[int, float]:
    """The median displacement for features of several sizes, since only the source says which it holds."""
    is_one_size = contract.source.x is not None or contract.geometry.protect == "vertex"
    return {
        vertices: lattice.MEDIAN_DISTANCE_SIGMAS * lattice.vertex_sigma_m(contract, charge, frame, vertices)
        for charge in plan
        if charge.name == lattice.CHARGE
        for vertices in (VERTICES_SHOWN[:1] if is_one_size else VERTICES_SHOWN)
    }
