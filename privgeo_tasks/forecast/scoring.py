"""The scores that a release is likely to get, what the gate would say to them, and what would help."""

import math
from collections.abc import Callable, Mapping, Sequence

from privgeo_tasks.columns import type_of
from privgeo_tasks.common import wording
from privgeo_tasks.contract import Column, Contract
from privgeo_tasks.contract.gate import Gate, Thresholds
from privgeo_tasks.errors import InputError
from privgeo_tasks.forecast.areas import area_variance, expected_area_ks
from privgeo_tasks.forecast.counts import CountErrors
from privgeo_tasks.measurements import effort
from privgeo_tasks.measurements.cells import expected_ks
from privgeo_tasks.measurements.portions import FEW_BINS
from privgeo_tasks.methods import method_of
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.privacy.plan import make_plan
from privgeo_tasks.scores.budget import ScoreBudget, linked_columns
from privgeo_tasks.scores.results import Score, Scores, Statistic
from privgeo_tasks.scores.rulers import X_AXIS, Y_AXIS
from privgeo_tasks.scores.verdict import no_such_score, score_fault

# Typical errors over those that the gate allows for. With many values, the shape between measured spans errs too.
TYPICAL_OF_FEW, TYPICAL_OF_MANY = 0.48, 0.65
DRAW_ERROR, INDEPENDENT_DRAW_ERROR = 0.05, 0.4
MOST_ROWS = 10**9
SEARCH_STEP = 1.1

Shares = Mapping[str, float] | None  # by nullable column, the share of records that have a value. Unknown, it is 1.


def likely_scores(contract: Contract, plan: Sequence[Charge], rows: int, present_shares: Shares = None) -> Scores:
    """The scores of a typical release of so many rows. Each `noisy_distance` is a true distance."""
    charges = {charge.name: charge for charge in plan}
    if "scores" not in charges:
        return Scores(rows, [])
    sigma, distances = ScoreBudget(contract, charges["scores"], rows).gated_sigma / rows, []
    if contract.columns:
        for name, expected in effort.forecast(contract, charges["attributes"], rows).items():
            column = contract.columns[name]
            statistic: Statistic = "ks" if column.is_ordered else "total_variation"
            share = (present_shares or {}).get(name, 1.0)
            typical = _typical(column, expected, rows) if share else 0
            distances.append(Score(name, statistic, typical, sigma, expected, _largest(column), share))
    if contract.source.area:
        expected = expected_area_ks(contract.area_count, area_variance(contract, plan), rows)
        distances += [Score(axis, "ks", min(expected, 1), sigma, expected, 1.0) for axis in (X_AXIS, Y_AXIS)]
    elif method_of(contract).scores_locations:
        errors = CountErrors.of(contract, plan)
        typical, expected = min(errors.axis_ks(rows), 1), expected_ks(errors.cell_scale, rows)
        distances += [
            Score(axis, "ks", typical, sigma, expected, 1.0) for axis in (X_AXIS, Y_AXIS, *contract.trip_numbers)
        ]
    return Scores(rows, distances)


def likely_fault(contract: Contract, rows: int, present_shares: Shares = None) -> str | None:
    """Why the gate is likely to block, if it is. Links and spatial scores are left out: they depend on the records."""
    scores = likely_scores(contract, make_plan(contract), rows, present_shares)
    return score_fault(scores, Thresholds(max_ks=contract.gate.max_ks, lost=contract.accept.lost))


def at_epsilon(contract: Contract, epsilon: float) -> Contract:
    return contract.model_copy(update={"privacy": contract.privacy.model_copy(update={"epsilon": epsilon})})


def remedies(contract: Contract, rows: int, present_shares: Shares = None) -> list[str]:
    """Changes that would each, alone, get a likely block through the gate."""

    def passes(changed: Contract, records: float = rows) -> bool:
        return not likely_fault(changed, round(records), present_shares)

    privacy, found = contract.privacy, []
    if contract.gate.max_ks > Gate().max_ks and passes(contract.model_copy(update={"gate": Gate()})):
        found.append("a lower gate.max_ks")
    if present_shares and not likely_fault(contract, rows):
        found.append("leaving out the columns with few values, or naming them under `accept.lost`")
    if needed := _least(lambda more: passes(contract, more), rows, MOST_ROWS):
        found.append(f"{wording.about(needed)} records or more, as from a longer period or a larger extent")
    if needed := _least(lambda epsilon: passes(at_epsilon(contract, epsilon)), privacy.epsilon, privacy.budget.epsilon):
        found.append(f"ε={needed:g} or more")
    columns = list(contract.columns.items())
    for count in sorted({len(columns) * quarters // 4 for quarters in (0, 1, 2, 3)} - {len(columns)}, reverse=True):
        is_tabled = any(name in keys for name, _ in columns[count:] for keys in contract.tables)
        if not is_tabled and passes(contract.model_copy(update={"columns": dict(columns[:count])})):
            found.append(f"only the first {count} of the {len(columns)} columns" if count else "no columns")
            break
    return found


def refuse_likely_block(contract: Contract, rows: int, present_shares: Shares = None) -> None:
    """Raise `InputError` if the gate is likely to block a release of `rows` records."""
    _refuse_idle_thresholds(contract)
    if contract.accept.likely_block:
        return
    if rows == 0:
        raise InputError(
            "There are no records to release, so the gate would block. Nothing was spent. Check the source, the "
            "extent and the window. To spend anyway, set `accept.likely_block: true`."
        )
    if fault := likely_fault(contract, rows, present_shares):
        helps = "; or ".join(remedies(contract, rows, present_shares)) or "another gate.max_ks"
        raise InputError(
            f"With {rows:,} {'record' if rows == 1 else 'records'} at ε={contract.privacy.epsilon:g}, the gate is "
            f"likely to block, because {fault} Nothing was spent. What would help: {helps}. "
            "`privgeo plan` shows the errors to expect. To spend anyway, set `accept.likely_block: true`."
        )


def _refuse_idle_thresholds(contract: Contract) -> None:
    """Refuse a threshold on a score that the release will not have, since it is a certain block."""
    for statistic in contract.gate.spatial_thresholds():
        if not (
            len(linked_columns(contract)) > 1 if statistic == "pair_error" else method_of(contract).scores_locations
        ):
            raise InputError(f"{no_such_score(statistic)} Remove it. Nothing was spent.")


def _typical(column: Column, expected: float, rows: int) -> float:
    """The typical distance of a column: the error of its noise, with that of drawing rows.

    Drawing is more even than independent draws are, until there are many categories.
    """
    count = column.category_count
    drawing = min(DRAW_ERROR * count, INDEPENDENT_DRAW_ERROR * math.sqrt(count)) / math.sqrt(rows)
    is_wide = column.is_ordered and type_of(column).value_count > FEW_BINS
    return min(math.hypot(expected * (TYPICAL_OF_MANY if is_wide else TYPICAL_OF_FEW), drawing), 1)


def _largest(column: Column) -> float:
    """The largest distance that a column could score, if its rarest value has half an even share."""
    count = type_of(column).value_count + column.nullable
    return 1 - 0.5 / count if count > 1 else 0


def _least(is_enough: Callable[[float], bool], low: float, high: float) -> float | None:
    """Find the least amount that is enough, by bisection, and round it up to two digits."""
    most = high
    if not (low < high and is_enough(high)):
        return None
    while high > SEARCH_STEP * low:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    unit = 10.0 ** (math.floor(math.log10(high)) - 1)
    return min(math.ceil(high / unit) * unit, most)
