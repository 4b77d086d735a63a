"""How often a release's 90% intervals hold the real value, and how wide they are.

    python -m benchmarks.intervals [CONTRACT ...] [--keys N]

Each contract is released from throwaway homes. No account is charged and the errors are exact: give it public data
only. Width is the mean half-width over the mean error, which is 2.06 for an exact interval of a normal error.
"""

import argparse
import itertools
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa

from benchmarks import harness
from benchmarks.accuracy import EXAMPLE, unscored_release
from privgeo_tasks import api
from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.records import Records
from privgeo_tasks.contract import load_contract
from privgeo_tasks.pipeline import runner
from privgeo_tasks.release.reading import WrittenRelease

LEVEL, LEAST_COVERAGE, MOST_WIDTH = 0.9, 0.85, 3.5
QUESTIONS = 300  # of each kind but correlations and coefficients, of which all are asked
SIDES = (1 / 100, 1 / 5)  # of squares, as shares of the records' width
LEAST_ROWS = 20  # real ones, in a square or a group that is averaged over
LARGEST_GROUP = 0.05  # of the records
COMMON_CATEGORIES = 3  # of each column, which stand for it in means, correlations and regressions

INTERVAL = """
import sys
from privgeo_tasks import api
api.Release(sys.argv[1]).interval(lambda rows: rows.price.mean())
"""


class Questions:
    """Statistics of five kinds, drawn at random around the real records."""

    def __init__(self, real, is_ordered, rng):
        # A feature is a number in standard units, or whether a row has one common category.
        self.features = []
        for name, ordered in is_ordered.items():
            values = real.values[name]
            levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
            common = levels[np.argsort(-counts)][: min(COMMON_CATEGORIES, len(levels) - 1)]
            self.features += [(name, level) for level in ([None] if ordered else common)]
        raw = self._raw_features(real)
        self.centres, self.scales = np.nanmean(raw, axis=1)[:, None], np.nanstd(raw, axis=1)[:, None]

        width_m = max(np.ptp(np.quantile(axis, [0.01, 0.99])) for axis in (real.x_m, real.y_m))
        sides_m = width_m * np.exp(rng.uniform(*np.log(SIDES), QUESTIONS))
        near = rng.integers(len(real), size=QUESTIONS)
        centres_m = np.array([real.x_m[near], real.y_m[near]]) + rng.uniform(-1, 1, (2, QUESTIONS)) * sides_m
        self.squares = np.column_stack([*centres_m, sides_m / 2])
        is_full = self._in_squares(real).sum(axis=1) >= LEAST_ROWS
        self.local = [(square, rng.integers(len(raw))) for square in np.flatnonzero(is_full)] if len(raw) else []

        def condition(name):
            """A category, or a tenth of a number's values, around those of a random record."""
            values = real.values[name][~np.isnan(real.values[name])]
            ends = np.quantile(values, rng.uniform(0, 0.9) + np.array([0, 0.1]))
            return (name, *(ends if is_ordered[name] else [rng.choice(values)] * 2))

        self.groups = []
        for _ in range(20 * QUESTIONS * (len(is_ordered) > 1)):
            *group, outcome = map(condition, rng.permutation(list(is_ordered))[: rng.integers(2, 4)])
            if LEAST_ROWS <= self._meets(real, group).sum() <= LARGEST_GROUP * len(real):
                self.groups.append((group, [outcome]))
            if len(self.groups) == QUESTIONS:
                break

    def answers(self, rows):
        """Each kind's statistics on some rows."""
        features = np.nan_to_num((self._raw_features(rows) - self.centres) / self.scales)
        names, squares = np.array([name for name, _ in self.features]), self._in_squares(rows)
        pairs = [(a, b) for a, b in itertools.combinations(range(len(names)), 2) if names[a] != names[b]]
        covariance = np.atleast_2d(np.cov(features)) if pairs else None
        return {
            "counts in squares": squares.sum(axis=1),
            "local means": [_mean(features[feature][squares[square]]) for square, feature in self.local],
            "shares in small groups": [
                _mean(self._meets(rows, outcome)[self._meets(rows, group)]) for group, outcome in self.groups
            ],
            "correlations": [covariance[a, b] / np.sqrt(covariance[a, a] * covariance[b, b]) for a, b in pairs],
            "regression coefficients": [
                coefficient
                for target, others in enumerate(names != name for name in names if pairs)
                for coefficient in np.linalg.lstsq(covariance[others][:, others], covariance[others, target])[0]
            ],
        }

    def _raw_features(self, rows):
        columns = [rows.values[name] if level is None else rows.values[name] == level for name, level in self.features]
        return np.array(columns, float).reshape(-1, len(rows))

    def _in_squares(self, rows):
        return np.array([(abs(rows.x_m - x) < half) & (abs(rows.y_m - y) < half) for x, y, half in self.squares])

    def _meets(self, rows, conditions):
        return np.all([(low <= rows.values[name]) & (rows.values[name] <= high) for name, low, high in conditions], 0)


def _mean(values):
    return values.mean() if len(values) else np.nan


def measure(contract, key):
    """For each kind of statistic: its errors and its intervals' half-widths, in one release."""
    with unscored_release(contract, key) as (job, real, _), tempfile.TemporaryDirectory() as cache:
        for stage in ("score", "gate"):
            runner.run_stage(job, stage)
        written = WrittenRelease.of(job)
        columns = {name: written.columns[name] for name in contract.columns}
        is_ordered = {name: column.is_ordered for name, column in columns.items()}
        questions = Questions(real, is_ordered, np.random.default_rng(key))

        def statistic(data):
            values = {name: type_of(each).from_arrow(pa.array(data[name])) for name, each in columns.items()}
            rows = Records(*written.frame.to_metres(data.geometry.x.to_numpy(), data.geometry.y.to_numpy()), values)
            return np.concatenate(list(questions.answers(rows).values()))

        with mock.patch.dict(os.environ, PRIVGEO_CACHE=cache):
            found = api.Release(job.release).interval(statistic, LEVEL)
    truth = questions.answers(real)
    both = np.array([abs(found.estimate - np.concatenate(list(truth.values()))), found.high - found.estimate])
    return dict(zip(truth, np.split(both, np.cumsum([len(each) for each in truth.values()])[:-1], axis=1), strict=True))


def show(contract_file, keys):
    contract = load_contract(contract_file)
    runs = [measure(contract, key) for key in range(keys)]
    print(f"{contract.dataset}, ε={contract.privacy.epsilon:g}, {keys} releases")
    for kind in runs[0]:
        both = np.concatenate([run[kind] for run in runs], axis=1)
        errors, half_widths = both[:, np.isfinite(both).all(axis=0)]
        if len(errors):
            coverage, width = np.mean(errors <= half_widths), half_widths.mean() / errors.mean()
            verdict = "met" if coverage >= LEAST_COVERAGE and width <= MOST_WIDTH else "MISSED"
            print(
                f"    {kind:<24} {coverage:4.0%} of {len(errors):>4}, width {width:.1f}; target {verdict}", flush=True
            )


def run(scratch):
    show(EXAMPLE, keys=2)
    with unscored_release(load_contract(EXAMPLE), 0) as (job, _, _):
        for stage in ("score", "gate"):
            runner.run_stage(job, stage)
        command = (sys.executable, "-c", INTERVAL, job.release)
        first, later = (harness.process(*command, PRIVGEO_CACHE=str(scratch)) for _ in range(2))
    baseline = harness.release(EXAMPLE)
    harness.show("The first interval", first, "the release", baseline)
    harness.show("A later interval", later, "the release", baseline)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("contracts", nargs="*", type=Path, default=[EXAMPLE])
    parser.add_argument("--keys", type=int, default=2)
    arguments = parser.parse_args()
    for path in arguments.contracts:
        show(path, arguments.keys)
