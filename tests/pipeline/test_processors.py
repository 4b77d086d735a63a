"""A retry or a replay on another processor asks the same questions, and gets the same answers."""

import shutil
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from privgeo_tasks import checkpoints
from privgeo_tasks.common import files, partitions
from privgeo_tasks.confidential.curator import Curator
from privgeo_tasks.confidential.mechanisms import tables
from privgeo_tasks.errors import InputError, PrivgeoError
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.measurements import cells, cpu_record
from privgeo_tasks.pipeline import replay, runner
from privgeo_tasks.scores.joint import slices
from privgeo_tasks.synthesis.points import PointModel
from privgeo_tasks.workspace.stages import STAGES
from tests.orchestration import images
from tests.support import town
from tests.test_stored_formats import stored  # noqa: F401

# A last bit tips a choice only now and then. The larger errors tip many, so that no test rests on luck.
LAST_BITS, MANY_BITS = 2.0**-23, 2.0**-6  # part of the fit is in single precision


@contextmanager
def another_processor(error=MANY_BITS):
    """Logarithms, sines and powers come out a little differently, and with them every fitted value."""

    def disturbed(function, *arguments, **options):
        result = function(*arguments, **options)
        if np.ndim(result):
            result *= 1 + error * (np.arange(result.size) % 3 - 1).reshape(result.shape)
        return result

    def moved(model, rows, rng, draw=PointModel.draw):
        return tuple(metres + 100 * error * (metres % 1) for metres in draw(model, rows, rng))

    with pytest.MonkeyPatch.context() as patch:
        for name in ("log", "exp", "sin", "cos"):
            patch.setattr(np, name, partial(disturbed, getattr(np, name)))
        patch.setattr(PointModel, "draw", moved)
        patch.setattr(cpu_record, "describe", lambda: "an abacus")
        yield


@contextmanager
def answers():
    """Collects every noisy answer, by the name of its measurement."""
    found, answer = {}, Curator.answer

    def noted(curator, questions):
        noisy = answer(curator, questions)
        found.update((asked.measurement.name, each.tolist()) for asked, each in zip(questions, noisy, strict=True))
        return noisy

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Curator, "answer", noted)
        yield found


def run_through(job, last):
    for stage in STAGES[: STAGES.index(last) + 1]:
        runner.run_stage(job, stage)


def interrupt(job, stage):
    """Run up to `stage`, and let that measure everything but not complete."""
    run_through(job, STAGES[STAGES.index(stage) - 1])
    with Ledger(job.home.ledger_url) as ledger:
        runner.do_work(job, ledger, stage)


def spending(job):
    with Ledger(job.home.ledger_url) as ledger:
        booking = ledger.booking(job)
    return booking.charges, booking.measurements


@pytest.fixture
def job(tmp_path):
    return town.job(town.write(tmp_path))


@pytest.mark.parametrize("error", [LAST_BITS, MANY_BITS])
def test_a_retry_of_the_attributes_gets_the_same_answers(job, error):
    with answers() as first:
        interrupt(job, "synthesize")
    spent = spending(job)

    with another_processor(error), answers() as second:
        runner.run_stage(job, "synthesize")

    assert {"link strengths", "links"} <= second.keys()
    assert second.items() <= first.items()
    assert spending(job) == spent
    runner.run(job)


def test_a_retry_goes_on_from_any_round(job, monkeypatch):
    run_through(job, "perturb")
    answer, tries = tables.TableOracle._answer, []

    def die_after_a_new_answer(oracle, name, *arguments, **options):
        noisy = answer(oracle, name, *arguments, **options)
        if name not in tries:
            tries.append(name)
            raise TimeoutError
        return noisy

    monkeypatch.setattr(tables.TableOracle, "_answer", die_after_a_new_answer)
    while "links" not in tries:
        with another_processor(MANY_BITS * (-1) ** len(tries)), pytest.raises(TimeoutError):
            runner.run_stage(job, "synthesize")

    runner.run(job)
    assert len(tries) >= 5


def test_a_retry_of_the_scores_asks_the_same(job, monkeypatch):
    interrupt(job, "score")
    spent, fit = spending(job), slices.Slices.of

    def shifted(sample):
        fitted = fit(sample)
        return replace(fitted, starts_m=fitted.starts_m + 1)

    monkeypatch.setattr(slices.Slices, "of", shifted)
    runner.run(job)

    assert spending(job) == spent


@pytest.mark.parametrize("error", [LAST_BITS, MANY_BITS])
def test_replay_checks_every_measurement_and_names_the_processor(job, error):
    with answers() as first:
        runner.run(job)
    for stage in STAGES:
        files.remove_folder(job.work / stage)
    count = len(spending(job)[1])

    replay.replay(job)
    with another_processor(error), answers() as second, pytest.raises(PrivgeoError) as differs:
        replay.replay(job)

    assert second == first
    assert "differs in certificate.json, data.parquet" in differs.value.message
    assert f"Of its {count} measurements, {count} were made again" in differs.value.message
    assert f"The processor was ({cpu_record.describe()}), and is (an abacus)." in differs.value.message


def test_other_rows_are_not_published_under_the_scores_of_the_first(job):
    runner.run(job)
    promoted = files.digest_folder(job.release)
    files.remove_folder(job.release)
    files.remove_folder(job.work / "perturb")

    with another_processor(), pytest.raises(InputError, match="not those that its scores were measured on"):
        runner.run(job)
    files.remove_folder(job.work / "perturb")
    runner.run(job)

    assert files.digest_folder(job.release)["data.parquet"] == promoted["data.parquet"]


def test_the_same_noise_never_shows_a_second_set_of_cells(job, monkeypatch):
    interrupt(job, "perturb")
    first = files.digest_folder(job.work / "perturb")
    monkeypatch.setattr(cells, "SPLIT_SCALES", cells.SPLIT_SCALES * 1.5)

    files.remove_folder(job.work / "perturb")
    runner.run_stage(job, "perturb")
    assert files.digest_folder(job.work / "perturb") == first

    files.remove_folder(job.work / "perturb")
    files.remove_folder(job.work / "questions")
    with pytest.raises(InputError, match="cannot repeat the measurements"):
        runner.run_stage(job, "perturb")
    assert not checkpoints.LOCATIONS.paths(job)


class Fit:
    made, dies_at = [], None

    def __init__(self, value, names):
        self.value, self.names = value, set(names)

    def __call__(self, index):
        if index == Fit.dies_at:
            raise TimeoutError
        Fit.made.append(index)
        return {"x_m": np.array([self.value])}


@pytest.mark.parametrize(("value", "made"), [(1.0, [2]), (np.nextafter(1, 2), [0, 1, 2])])
def test_a_retry_keeps_partitions_only_of_the_very_same_fit(tmp_path, monkeypatch, value, made):
    monkeypatch.setattr(Fit, "dies_at", 2)
    with pytest.raises(TimeoutError):
        partitions.write_all(tmp_path / "rows", 3, Fit(1.0, [0, 8]))
    monkeypatch.setattr(Fit, "dies_at", None)
    monkeypatch.setattr(Fit, "made", [])

    partitions.write_all(tmp_path / "rows", 3, Fit(value, [8, 0]))  # the same set, in another order

    assert sorted(Fit.made) == made
    assert [partitions.read(path)["x_m"][0] for path in sorted((tmp_path / "rows").iterdir())] == [value] * 3


def test_a_question_that_was_edited_or_moved_is_never_asked(job):
    interrupt(job, "synthesize")
    folder, spent = job.work / "questions" / "synthesize", spending(job)
    original = (folder / "links.jsonl").read_bytes()

    for forged in (original.replace(b'"part"', b'"part" ', 1), (folder / "column outlines.jsonl").read_bytes(), b""):
        (folder / "links.jsonl").write_bytes(forged)
        with pytest.raises(InputError, match=r"links\.jsonl is damaged"):
            runner.run_stage(job, "synthesize")

    assert spending(job) == spent


def test_a_label_without_stored_questions_is_refused_elsewhere_and_finishes_where_it_began(job):
    interrupt(job, "synthesize")
    shutil.rmtree(job.work / "questions")
    spent = spending(job)

    with another_processor(), pytest.raises(InputError, match=r"not stored\. Nothing more was spent"):
        runner.run(job)
    runner.run_stage(job, "synthesize")

    assert spending(job) == spent


def test_another_version_measures_nothing_new_before_it_is_refused(job):
    run_through(job, "perturb")
    with Ledger(job.home.ledger_url) as ledger:
        tables.TableOracle(Curator(job, ledger, "synthesize"), {})._answer("an old round", np.zeros(1, int), 0.01, 1)
    spent = spending(job)

    with pytest.raises(InputError, match="another version of privgeo"):
        runner.run(job)

    assert spending(job) == spent


def test_a_release_without_stored_questions_replays(job):
    runner.run(job)
    shutil.rmtree(job.work / "questions")

    replay.replay(job)
    with another_processor(), pytest.raises(InputError, match=r"release stands.* was not recorded"):
        replay.replay(job)


def test_a_release_of_the_first_version_is_clearly_not_replayed(stored):  # noqa: F811
    spent, promoted = spending(stored), files.digest_folder(stored.release)

    with pytest.raises(InputError, match=r"another version of privgeo.* The release stands"):
        replay.replay(stored)

    assert (spending(stored), files.digest_folder(stored.release)) == (spent, promoted)


def test_the_task_image_pins_every_library_that_chooses_by_processor():
    settings = " ".join(rest for keyword, rest in images.instructions("tasks") if keyword == "ENV")
    pinned = dict(pair.split("=", 1) for pair in settings.split())

    assert pinned["OPENBLAS_CORETYPE"] == "Nehalem"
    assert pinned["NPY_ENABLE_CPU_FEATURES"] == "X86_V2"
    assert {"-AVX", "-AVX2", "-FMA", "-FMA4"} <= set(pinned["GLIBC_TUNABLES"].partition("=")[2].split(","))
