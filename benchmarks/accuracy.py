"""The errors of `synthesize` releases against their own records, for tuning.

    python -m benchmarks.accuracy [CONTRACT ...] [--keys N]

Each contract is released from throwaway homes with fixed keys, so two versions of the code meet the same noise.
No account is charged and the errors are exact: give it public data only.
"""

import argparse
import itertools
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.spatial import KDTree

from privgeo_tasks.columns.records import Records
from privgeo_tasks.confidential.snapshot import Snapshot
from privgeo_tasks.contract import load_contract
from privgeo_tasks.methods import method_of
from privgeo_tasks.pipeline import runner
from privgeo_tasks.privacy.keys import Key
from privgeo_tasks.release.reading import WrittenRelease
from privgeo_tasks.workspace.job import Job
from privgeo_tasks.workspace.stages import STAGES
from tests.support import town

EXAMPLE = Path(__file__).parents[1] / "examples" / "king-county.yaml"
KEYS = 5
SQUARES = 2000
PLACE_SIDES = (1 / 200, 1 / 8)  # the smallest and largest square, as shares of the records' width
ATTRIBUTE_SIDES = (1 / 40, 1 / 4)
LEAST_DIVISOR = 0.001  # of the records, so that nearly empty squares do not rule a mean of relative errors
FILTER_BINS, PAIR_BINS = 4, 8


def run(scratch):
    show(EXAMPLE, KEYS)


def show(contract_file, keys):
    contract = load_contract(contract_file)
    if not method_of(contract).scores_locations:
        raise SystemExit(f"{contract_file} does not use `synthesize`. For `displace`, see benchmarks/own_layer.py.")
    print(f"{contract.dataset}, ε={contract.privacy.epsilon:g}: the mean error of {keys} keys ± its standard error")
    for name, values in measure(contract, range(keys)).items():
        standard_error = f" ± {np.std(values, ddof=1) / np.sqrt(keys):.4f}" if keys > 1 else ""
        print(f"    {name:<20} {np.mean(values):.4f}{standard_error}", flush=True)


def measure(contract, keys):
    """Each measure's error, for one release with each of the keys, which are integers."""
    runs = []
    for key in keys:
        with unscored_release(contract, key) as (job, real, released):
            columns = WrittenRelease.of(job).columns
            runs.append(errors(real, released, {name: columns[name].is_ordered for name in contract.columns}))
    return {name: [each[name] for each in runs] for name in runs[0]}


@contextmanager
def unscored_release(contract, key):
    """A job that has run up to `score` in a throwaway home, its real records and its released ones."""
    # Without these settings, the user's own ledger and key are out of reach.
    settings = ("PRIVGEO_LEDGER", "PRIVGEO_KEY")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(settings)}
    with tempfile.TemporaryDirectory() as scratch, mock.patch.dict(os.environ, environment, clear=True):
        home = town.new_home(Path(scratch, "home"), f"{key:064x}")
        job = Job.request(home, contract, all_time=contract.time is not None)
        for stage in STAGES[: STAGES.index("score")]:
            runner.run_stage(job, stage)
        written, snapshot = WrittenRelease.of(job), Snapshot.open(job, Key.load(home))
        columns = {name: written.columns[name] for name in contract.columns}
        real = Records.joined([snapshot.records(part, columns) for part in range(snapshot.parts)])
        yield job, real, written.sample(written.rows)


def errors(real, released, is_ordered):
    """Every measure that the columns allow. `is_ordered` names them, and is false for a category."""
    found = {"place": place_error(real, released)}
    values = [(real.values[name], released.values[name], ordered) for name, ordered in is_ordered.items()]
    if values:
        found["place and column"] = attribute_error(real, released, [_bins(*each, FILTER_BINS) for each in values])
        found["columns"] = np.mean([column_error(*each) for each in values])
    if len(values) > 1:
        found["pairs"] = pair_error([_bins(*each, PAIR_BINS) for each in values])
    return found


def place_error(real, released):
    """The mean relative error of counts in squares around records."""
    real_m, released_m = _positions(real), _positions(released)
    centres_m, sides_m = _squares(real_m, PLACE_SIDES)
    return _relative_errors(real_m, released_m, centres_m, sides_m, len(real)).mean()


def attribute_error(real, released, binned_columns):
    """The same, counting only the records in one bin of one column. Each bin has its records' share of the squares."""
    real_m, released_m = _positions(real), _positions(released)
    centres_m, sides_m = _squares(real_m, ATTRIBUTE_SIDES)
    rng, found = np.random.default_rng(1), []
    for real_bins, released_bins in binned_columns:
        asked_bins = rng.choice(real_bins, SQUARES)
        for asked in np.unique(asked_bins):
            points_m, squares = (real_m[real_bins == asked], released_m[released_bins == asked]), asked_bins == asked
            found.append(_relative_errors(*points_m, centres_m[squares], sides_m[squares], len(real)))
    return np.concatenate(found).mean()


def pair_error(binned_columns):
    """The mean total variation distance over all pairs of columns."""
    distances = []
    for first, second in itertools.combinations(binned_columns, 2):
        width = max(bins.max() for bins in second) + 1
        distances.append(column_error(first[0] * width + second[0], first[1] * width + second[1], is_ordered=False))
    return np.mean(distances)


def column_error(real_values, released_values, is_ordered):
    """The Kolmogorov-Smirnov distance, or for categories the total variation distance. Missing values sort last."""
    gaps = np.subtract(*shares(real_values, released_values))
    return np.abs(gaps.cumsum()).max() if is_ordered else np.abs(gaps).sum() / 2


def shares(first, second):
    """Each array's share of every value that either holds, in ascending order of the values."""
    values, codes = np.unique(np.concatenate([first, second]), return_inverse=True)
    return np.array([np.bincount(part, minlength=len(values)) / len(part) for part in np.split(codes, [len(first)])])


def _bins(real_values, released_values, is_ordered, count):
    """Both arrays as bins: categories, or ranges between the real quantiles. Missing values have bin 0."""
    both = np.concatenate([real_values, released_values])
    edges = np.nanquantile(real_values, np.arange(1, count) / count) if is_ordered else np.unique(both)
    return np.split(np.where(np.isnan(both), 0, 1 + np.searchsorted(edges, both)), [len(real_values)])


def _positions(records):
    return np.column_stack([records.x_m, records.y_m])


def _squares(real_m, side_shares):
    """The centres and sides of squares, each of which holds a record somewhere within it."""
    rng = np.random.default_rng(0)
    width_m = np.ptp(np.quantile(real_m, [0.01, 0.99], axis=0), axis=0).max()
    sides_m = width_m * np.geomspace(*side_shares, SQUARES)
    return rng.choice(real_m, SQUARES) + sides_m[:, None] * rng.uniform(-0.5, 0.5, (SQUARES, 2)), sides_m


def _relative_errors(real_m, released_m, centres_m, sides_m, rows):
    exact, found = (
        KDTree(points_m).query_ball_point(centres_m, sides_m / 2, p=np.inf, return_length=True)
        for points_m in (real_m, released_m)
    )
    return np.abs(found - exact) / np.maximum(exact, LEAST_DIVISOR * rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("contracts", nargs="*", type=Path, default=[EXAMPLE])
    parser.add_argument("--keys", type=int, default=KEYS, help="how many releases to average")
    arguments = parser.parse_args()
    for path in arguments.contracts:
        show(path, arguments.keys)
