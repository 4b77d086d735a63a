"""The order in which the attribute model is measured and fitted."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.contract import Column
from privgeo_tasks.measurements.records import Floats, Records
from privgeo_tasks.measurements.tables import Surveyor
from privgeo_tasks.measurements.variables import put_together, take_apart
from privgeo_tasks.synthesis.attributes.fitting import fit
from privgeo_tasks.synthesis.attributes.levels import Levels
from privgeo_tasks.synthesis.attributes.links import measure_links
from privgeo_tasks.synthesis.attributes.margins import measure_margins
from privgeo_tasks.synthesis.attributes.model import Model
from privgeo_tasks.synthesis.attributes.places import Places

MARGIN_FACTOR = 5.0
MARGIN_PORTIONS = (0.02, 0.3)
ALL_CATEGORY_LEVELS = 2048
CATEGORY_LEVELS = (32, 256)


@dataclass(frozen=True)
class Learnt:
    columns: Mapping[str, Column]
    model: Model
    expected_distances: dict[str, float]

    def draw(self, located: Records, rng: np.random.Generator) -> dict[str, Floats]:
        drawn = self.model.draw(located, rng)
        return {
            name: put_together(column, {each.part: values for each, values in drawn.items() if each.column == name})
            for name, column in self.columns.items()
        }


def learn(
    surveyor: Surveyor,
    columns: Mapping[str, Column],
    sample: Records,
    size: int,
    rng: np.random.Generator,
    keep: Collection[tuple[str, str]] = (),
    independent: Collection[str] = (),
) -> Learnt:
    variables = [variable for name, column in columns.items() for variable in take_apart(name, column)]
    noise = surveyor.sigma * len(variables) ** 0.5 / size
    portion = float(np.clip(MARGIN_FACTOR * noise**0.5, *MARGIN_PORTIONS))
    margins = measure_margins(surveyor, variables, size, portion)
    most_categories = int(np.clip(ALL_CATEGORY_LEVELS // len(variables), *CATEGORY_LEVELS))
    all_levels = [Levels.of(margin, most_categories) for margin in margins]
    linked = [levels for levels in all_levels if len(levels) > 1 and levels.variable.column not in independent]
    required = [(a, b) for a in linked for b in linked if (a.variable.column, b.variable.column) in keep]
    places = Places(sample, size)
    links = measure_links(surveyor, linked, places, size, required)
    expected = {margin.bins.variable.column: margin.expected_distance for margin in reversed(margins)}
    return Learnt(columns, fit(all_levels, links, places, sample, rng), expected)
