"""Record a release, then make it again from a neighbouring input with every noisy answer frozen.

If the pipeline is private, nothing but those answers carries information out. So the second run must ask the same
questions, their exact inputs must differ by no more than was declared, and all that it publishes must be the same.
"""

import math
import shutil
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import zip_longest

import numpy as np
import pytest

from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.errors import GateBlocked
from privgeo_tasks.ledger import Ledger, entries
from privgeo_tasks.pipeline import runner
from privgeo_tasks.privacy.noise import Noise
from tests.audit import mechanisms
from tests.audit.leaks import require
from tests.support import town


@dataclass
class Asked:
    question: object
    charge: object
    noise: Noise
    draws: list = field(default_factory=list)  # of (addresses, stretch, values)

    @property
    def name(self):
        return self.question.measurement.name

    def drawn(self, count):
        """The draws at the first `count` addresses."""
        draws = np.full(count, np.nan)
        for addresses, _, values in self.draws:
            draws[addresses] = values
        return draws

    def require_own_noise(self, draw, scale):
        """For a mechanism that has just run."""
        addresses = np.concatenate([np.empty(0), *(addresses for addresses, _, _ in self.draws)])
        require(draw == self.noise.at and scale == self.noise.scale, f"too little noise: {self.name} has other noise")
        require(0 < len(addresses) == len(np.unique(addresses)), f"reused noise: {self.name}")

    def distance_to(self, change):
        return np.abs(change).sum() if self.charge.mechanism == "laplace" else math.sqrt(np.square(change * 1.0).sum())


class Run:
    """One run of the real pipeline. Given an `original`, it is that run's replay."""

    def __init__(self, contract_file, original=None, window=None):
        self.original, self.asked, self.frozen = original, {}, defaultdict(list)
        self.latest = None
        folder = contract_file.parent / "audited"
        shutil.rmtree(folder, ignore_errors=True)
        self.job = town.job(contract_file, town.new_home(folder), window=window, all_time=not window)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(entries, "today", lambda: "2025-01-01T00:00:00+00:00")
            self._watch_noise(patch)
            self._freeze_answers(patch)
            mechanisms.freeze(self, patch)
            try:
                runner.run(self.job)
                self.outcome = "promoted"
            except GateBlocked as blocked:
                self.outcome = blocked.message
        self.published = self._published()
        self._check_the_noise()
        if original:
            self._check_against(original)

    def keep(self, name, value):
        """Record `value`. Returns what the original run recorded at this point."""
        self.frozen[name].append(value)
        recorded = (self.original or self).frozen[name]
        require(len(recorded) >= len(self.frozen[name]), f"questions differ: one more {name}")
        return recorded[len(self.frozen[name]) - 1]

    def check_change(self, asked, change):
        distance, declared = asked.distance_to(change), asked.question.measurement.sensitivity
        require(distance <= declared * (1 + 1e-12), f"sensitivity: {asked.name} moved by {distance}, over {declared}")

    def _watch_noise(self, patch):
        open_noise, draw = Curator.noise, Noise.at

        def noise(curator, questions):
            noises = open_noise(curator, questions)
            with Ledger(self.job.home.ledger_url) as ledger:
                booking = ledger.booking(self.job)
            for question, opened in zip(questions, noises, strict=True):
                self._note(question, opened, booking)
            return noises

        def at(noise, addresses, stretch=1.0):
            values = draw(noise, addresses, stretch)
            owners = [asked for asked in self.asked.values() if asked.noise == noise]
            require(len(owners) == 1, "uncharged: noise was drawn that is not one measurement's own")
            require(stretch >= 1, "too little noise: a draw was narrowed")
            owners[0].draws.append((addresses, stretch, values))
            return values

        patch.setattr(Curator, "noise", noise)
        patch.setattr(Noise, "at", at)

    def _note(self, question, noise, booking):
        measurement, question = question.measurement, replace(question, exact=question.exact.copy())
        charges = {charge.name: charge for charge in booking.charges}
        recorded = vars(measurement) in booking.measurements
        require(recorded and measurement.charge in charges, f"uncharged: {measurement.name}")
        asked = self.latest = self.asked.setdefault(
            measurement.name, Asked(question, charges[measurement.charge], noise)
        )
        require(asked.noise == noise, f"uncharged: {measurement.name} was asked again with other noise")
        if self.original:
            before = self.original.asked.get(measurement.name)
            same = before and (before.question.measurement, before.question.parameters) == (
                measurement,
                question.parameters,
            )
            require(same, f"questions differ: {measurement.name}")
            unchanged = np.array_equal(before.question.exact, question.exact)
            require(unchanged or before.noise.stream != noise.stream, f"reused noise: {measurement.name}")

    def _freeze_answers(self, patch):
        answer = Curator.answer

        def frozen(curator, questions):
            answers = []
            for question, noisy in zip(questions, answer(curator, questions), strict=True):
                asked = self.asked[question.measurement.name]
                added = (noisy - question.exact).ravel()
                require(
                    np.array_equal(added, asked.drawn(added.size)), f"too little noise: {asked.name} lacks its draws"
                )
                exact_before, noisy_before = self.keep(asked.name, (question.exact.copy(), noisy.copy()))
                require(exact_before.shape == question.exact.shape, f"questions differ: the shape of {asked.name}")
                self.check_change(asked, question.exact - exact_before)
                answers.append(noisy_before.copy())
            return answers

        patch.setattr(Curator, "answer", frozen)

    def _check_the_noise(self):
        """What the noise in use costs, by the textbook formulas, against what was charged."""
        costs = defaultdict(float)
        for asked in self.asked.values():
            ratio = asked.question.measurement.sensitivity / asked.noise.scale
            costs[asked.charge] += ratio if asked.charge.mechanism == "laplace" else ratio**2 / 2
            require(asked.noise.mechanism == asked.charge.mechanism, f"too little noise: {asked.name}")
        for charge, cost in costs.items():
            require(cost <= charge.amount, f"too little noise: {charge.name} costs {cost}, over {charge.amount}")

    def _published(self):
        root = self.job.home.root
        paths = [path for kind in ("work", "releases") for path in sorted((root / kind).rglob("*")) if path.is_file()]
        with Ledger(self.job.home.ledger_url) as ledger:
            history = ledger.history(self.job.dataset)
        files = {str(path.relative_to(root)): path.read_bytes() for path in paths}
        return files | {"the ledger": repr(history), "the outcome": self.outcome}

    def _check_against(self, original):
        for ours, theirs in zip_longest(self.asked, original.asked):
            require(ours == theirs, f"questions differ: {ours} and {theirs}")
        names = sorted(self.published | original.published)
        differing = [name for name in names if self.published.get(name) != original.published.get(name)]
        require(not differing, f"published bytes differ: {', '.join(differing)}")
