"""The audit must fail on each of these mistakes, all of which are known from real libraries."""

from dataclasses import replace

import numpy as np
import pytest

from privgeo_tasks.common import partitions
from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.confidential.ingest import people
from privgeo_tasks.confidential.mechanisms import displacement, domains, scoring, tree
from privgeo_tasks.confidential.snapshot import stored_name
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.pipeline.stages import gate, synthesize
from privgeo_tasks.privacy.measurement import Measurement
from tests.audit.auditor import Run
from tests.audit.leaks import Leak
from tests.audit.scenarios import EXTREME, SCENARIOS
from tests.support import town


def wrap(patch, owner, name, change):
    """Pass the result of `owner.name`, and its arguments, through `change`."""
    original = getattr(owner, name)
    patch.setattr(owner, name, lambda *arguments: change(original(*arguments), *arguments))


def domain_from_the_data(patch, column, domain_of):
    run = synthesize.run

    def with_domain(job, ledger):
        (path,) = job.snapshot.rglob("part-*.parquet")
        declared = job.contract.columns[column]
        found = declared.model_copy(update=domain_of(partitions.read(path)[stored_name(column)], declared))
        contract = job.contract.model_copy(update={"columns": job.contract.columns | {column: found}})
        with pytest.MonkeyPatch.context() as inner:
            inner.setattr(type(job), "terms", lambda self, terms=job.terms(): terms)  # noqa: B008
            run(replace(job, contract=contract), ledger)

    patch.setattr(synthesize, "run", with_domain)


def bounds_from_the_data(patch):
    domain_from_the_data(
        patch, "size", lambda values, _: {"bounds": (float(np.nanmin(values)), float(np.nanmax(values)))}
    )


def category_order_from_the_data(patch):
    def by_first_appearance(codes, column):
        return {"values": tuple(dict.fromkeys([*(column.values[int(code)] for code in codes), *column.values]))}

    domain_from_the_data(patch, "kind", by_first_appearance)


def exact_row_count_as_output_size(patch):
    counts = []
    wrap(patch, tree, "_size_of", lambda size, records: counts.append(len(records)) or size)
    write = partitions.write

    def resized(path, columns):
        is_points = path.parent.name == "perturb"
        write(path, {name: np.resize(values, counts[-1]) for name, values in columns.items()} if is_points else columns)

    patch.setattr(partitions, "write", resized)


def half_the_noise_by_scale(patch):
    wrap(patch, Measurement, "scale", lambda scale, *_: scale / 2)


def half_the_noise_when_added(patch):
    def halved(answers, curator, questions):
        return [(noisy + question.exact) // 2 for noisy, question in zip(answers, questions, strict=True)]

    wrap(patch, Curator, "answer", halved)


def one_answer_left_exact(patch):
    def exact_size(answers, curator, questions):
        return [questions[0].exact] if questions[0].measurement.name == "size" else answers

    wrap(patch, Curator, "answer", exact_size)


def cells_with_no_noise(patch):
    refine_cells = tree.refine_cells
    patch.setattr(
        tree, "refine_cells", lambda counts, regions, _, *rest: refine_cells(counts, regions, np.zeros_like, *rest)
    )


def true_positions_released(patch):
    wrap(patch, displacement, "_displace", lambda noisy, curator, frame, structure, xy_m: (noisy[0], xy_m, noisy[2]))


def threshold_of_one(patch):
    patch.setattr(domains, "value_threshold", lambda *_: 1)


def skipped_charge(patch):
    charge, admit = Ledger.charge, Ledger.admit

    def unpaid(ledger, job, stage, fingerprints):
        planned = [charge for charge in ledger.booking(job).plan if charge.stage == stage]
        return planned if stage == "score" else charge(ledger, job, stage, fingerprints)

    patch.setattr(Ledger, "charge", unpaid)
    patch.setattr(
        Ledger, "admit", lambda ledger, job, asked: next(iter(asked)).charge == "scores" or admit(ledger, job, asked)
    )


def unenforced_cap(patch):
    cap_records = people.cap_records
    patch.setattr(people, "cap_records", lambda paths, max_records, key: cap_records(paths, 1000, key))


def noise_reused_on_changed_data(patch):
    patch.setattr(Curator, "_context", lambda curator, question: [curator.job.label, question.measurement.name])


def raw_score_in_the_report(patch):
    raw = []
    wrap(patch, scoring, "exact_distances", lambda distances, *_: raw.append(distances) or distances)
    wrap(patch, gate, "render_report", lambda page, *_: page + f"<p>{[raw.pop() for _ in raw[:]]}</p>")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("plant", "scenario", "finding"),
    [
        (bounds_from_the_data, "records", "questions differ"),
        (category_order_from_the_data, "records", "differ"),
        (exact_row_count_as_output_size, "records", "differ"),
        (half_the_noise_by_scale, "records", "too little noise"),
        (half_the_noise_when_added, "records", "too little noise"),
        (one_answer_left_exact, "records", "too little noise"),
        (cells_with_no_noise, "records", "noise: cells"),
        (true_positions_released, "displaced points", "too little noise"),
        (threshold_of_one, "undeclared domains", "threshold"),
        (skipped_charge, "records", "uncharged"),
        (unenforced_cap, "people", "sensitivity"),
        (noise_reused_on_changed_data, "records", "reused noise"),
        (raw_score_in_the_report, "records", "published bytes differ: .*report.html"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_audit_catches(tmp_path, monkeypatch, plant, scenario, finding):
    scenario = SCENARIOS[scenario]
    plant(monkeypatch)

    with pytest.raises(Leak, match=finding):
        original = Run(town.write(tmp_path, scenario.changes, scenario.original()))
        Run(town.write(tmp_path, scenario.changes, scenario.neighbour(EXTREME)), original)
