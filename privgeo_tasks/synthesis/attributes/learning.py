"""The order in which the attribute model is measured and fitted."""

from collections.abc import Mapping

import numpy as np

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.records import Records
from privgeo_tasks.contract import Column, Contract
from privgeo_tasks.measurements.tables import Oracle
from privgeo_tasks.synthesis.attributes import tuning
from privgeo_tasks.synthesis.attributes.candidates import CandidateLinks
from privgeo_tasks.synthesis.attributes.fitting import Fitter
from privgeo_tasks.synthesis.attributes.given import given_marginals, known_links, with_known_counts
from privgeo_tasks.synthesis.attributes.known import Known
from privgeo_tasks.synthesis.attributes.levels import Levels
from privgeo_tasks.synthesis.attributes.marginals import measure_marginals
from privgeo_tasks.synthesis.attributes.model import Model
from privgeo_tasks.synthesis.attributes.places import Places
from privgeo_tasks.synthesis.attributes.planning import Planner
from privgeo_tasks.synthesis.attributes.probing import probe_independence, probe_model

ALL_CATEGORY_LEVELS = 2048  # shared among the variables, which bounds the tables' memory
CATEGORY_LEVELS = (32, 256)


def learn(
    oracle: Oracle,
    contract: Contract,
    columns: Mapping[str, Column],
    sample: Records,
    size: int,
    rng: np.random.Generator,
    known: Known,
) -> Model:
    """Measure the marginals and the strongest links, then the links that a first fit gets most wrong, and fit again.

    `columns` all have a domain. `sample` holds the geometry and the given columns of some of the release's `size` rows.
    """
    variables = [variable for name, column in columns.items() for variable in type_of(column).variables(name)]
    most_categories = int(np.clip(ALL_CATEGORY_LEVELS // len(variables), *CATEGORY_LEVELS))
    marginals = [with_known_counts(marginal, known) for marginal in measure_marginals(oracle, variables, size)]
    drawn = [Levels.of(marginal, most_categories) for marginal in marginals]
    given = [Levels.of(marginal, marginal.bins.size) for marginal in given_marginals(known, sample)]
    places = Places.of_areas(known.areas, sample, size) if known.areas else Places.of(sample, size)
    drawn, given, places = oracle.choose("levels and sites", (drawn, given, places))

    candidates, planner = CandidateLinks(contract, known, given, drawn), Planner(oracle, places, size)
    fixed, pairs = known_links(known, given + drawn, size), candidates.pairs()
    links = probe_independence(oracle, candidates.to_place() | pairs, places, size)
    most_sums = tuning.TRIPLE_SUMS * size / oracle.sigma
    triples = candidates.triples([link for link in links if not link.is_to_place], most_sums)
    # A pair under a rule waits for the second round, which sees only what the rule leaves open.
    waiting = pairs.keys() & fixed.allowed.keys()
    is_last = len(pairs) < 4 and not (triples or waiting)
    planner.measure_first(links, waiting, is_last)
    fitter = Fitter(drawn, given, planner.tables, fixed, places, sample, contract.target)

    if not is_last:
        residuals = probe_model(oracle, pairs | triples, fitter.fit(planner.tables, rng)[1], size)
        links = [link for link in residuals if link.members not in planner.tables]
        planner.measure_further(links)
    left_out = [link for link in links if link.members not in planner.tables]
    conditionals, _ = fitter.fit(planner.tables, rng)
    return Model(columns, places.sites, given, conditionals, size, list(planner.tables), left_out)
