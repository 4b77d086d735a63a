"""Learns and draws attributes in memory, with the real sensitivities and noise but no ledger or files."""

import hashlib
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from privgeo_tasks.columns.records import Records
from privgeo_tasks.confidential.mechanisms.tables import TableOracle
from privgeo_tasks.contract import parse_contract
from privgeo_tasks.geo.hilbert import HilbertCurve
from privgeo_tasks.measurements.encoding import Codec
from privgeo_tasks.privacy.noise import Noise
from privgeo_tasks.privacy.plan import make_plan
from privgeo_tasks.synthesis.attributes.known import Known
from privgeo_tasks.synthesis.attributes.learning import learn
from tests.support import town

SIDE_M = 10_000


class MemoryCurator:
    def __init__(self, contract, records, replay=None, key=""):
        """With `replay`, another curator's answers are given in place of its own. Each `key` gives other noise."""
        self.contract, self.records, self.replay, self.key = contract, records, replay, key
        self.charges = {charge.name: charge for charge in make_plan(contract)}
        self.questions, self.answers, self.codec = [], [], Codec()

    def scale(self, measurement):
        return measurement.scale(self.charges[measurement.charge])

    def choose(self, name, proposed):
        return self.codec.decode(*self.codec.encode(proposed))

    def total(self, count, columns):
        return count(self.records)

    def answer(self, questions):
        (question,) = questions
        seed = hashlib.sha256(f"{self.key}{question.measurement.name}".encode()).digest()
        noise = Noise(seed, "gaussian", self.scale(question.measurement))
        noisy = question.exact + noise.at(np.arange(question.exact.size))
        self.answers.append(self.replay.answers[len(self.answers)] if self.replay else noisy)
        self.questions.append(question)
        return [self.answers[-1]]


def contract_of(columns, epsilon=1, **keys):
    changes = {"columns": columns, "privacy.epsilon": epsilon, "privacy.budget.epsilon": epsilon}
    return parse_contract(town.declared(changes | keys), Path())


def positions(rows, seed=0):
    """Even over a square, in curve order."""
    x_m, y_m = np.random.default_rng(seed).random((2, rows)) * SIDE_M
    order = np.argsort(HilbertCurve.over((0, 0, SIDE_M, SIDE_M)).keys(x_m, y_m))
    return x_m[order], y_m[order]


def learn_from(curator, released, known=None):
    columns = curator.contract.columns
    oracle = TableOracle(curator, columns)
    with threadpool_limits(1):  # as in the stage
        return learn(
            oracle, curator.contract, columns, released, len(released), np.random.default_rng(1), known or Known()
        )


def synthesize(columns, values, epsilon=1, size=None, places=None, known=None, key="", **keys):
    """New values for the same `positions`."""
    x_m, y_m = places or positions(len(next(iter(values.values()))))
    records = Records(x_m, y_m, {name: np.asarray(each, float) for name, each in values.items()}, size)
    released = Records(x_m, y_m, {name: records.values[name] for name in (known.given if known else ())}, size)
    model = learn_from(MemoryCurator(contract_of(columns, epsilon, **keys), records, key=key), released, known)
    return model.draw(released, np.random.default_rng(2))


def category(count, **keys):
    return {"type": "category", "values": [f"v{code}" for code in range(count)], **keys}


def number(low, high, **keys):
    return {"type": "number", "bounds": [low, high], **keys}


def ks(real, drawn):
    marks = np.concatenate([real, drawn])
    below = [np.searchsorted(np.sort(values), marks, side="right") / len(values) for values in (real, drawn)]
    return np.abs(below[0] - below[1]).max()


def variation(real, drawn):
    size = int(max(real.max(), drawn.max())) + 1
    shares = [np.bincount(codes.astype(int), minlength=size) / len(codes) for codes in (real, drawn)]
    return np.abs(shares[0] - shares[1]).sum() / 2


def correlation(first, second):
    return np.corrcoef(first, second)[0, 1]
