import io
import itertools
import json
import random
import runpy
import struct
from pathlib import Path
from types import SimpleNamespace

import pytest

from privgeo_tasks.contract import parse_contract
from privgeo_tasks.errors import BudgetRefused, GateBlocked, InputError
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.privacy import accounting, recomputing
from privgeo_tasks.privacy.plan import make_plan
from tests.support import town
from tests.support.programs import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("torch")]


@pytest.fixture(autouse=True)
def same_chances(monkeypatch):
    """The first weights, the batches and the noise are the same on every run."""
    import torch

    from privgeo_tasks.confidential.mechanisms import training

    torch.manual_seed(0)
    monkeypatch.setattr(training, "secrets", SimpleNamespace(token_bytes=random.Random(0).randbytes))


def contract(changes=None):
    return parse_contract(town.declared(changes), Path())


def test_our_accountant_agrees_with_opacus_and_is_never_the_lower():
    shapes = [{}, {"columns": None}, {"geometry.method": "public"}, {"geometry": {"method": "displace", "radius_m": 9}}]
    for epsilon, delta, shape in itertools.product([0.01, 0.25, 1, 4, 16, 100], [1e-12, 1e-6, 1e-3], shapes):
        plan = make_plan(contract({"privacy.epsilon": epsilon, "privacy.delta": delta} | shape))

        ours, theirs = accounting.composed_epsilon(plan, delta), recomputing.opacus_epsilon(plan, delta)

        assert theirs <= ours <= theirs * (1 + 1e-6)


@pytest.mark.parametrize("opacus", [False, True])
def test_the_certificate_says_whether_opacus_was_asked(tmp_path, opacus):
    job = town.release(town.write(tmp_path), opacus=opacus)

    assert json.loads((job.release / "certificate.json").read_text())["guarantee"]["recomputed_by_opacus"] is opacus


def test_opacus_blocks_a_release_that_our_accountant_undercounts(tmp_path, monkeypatch):
    capacity = accounting.capacity
    monkeypatch.setattr(accounting, "capacity", lambda *arguments: capacity(*arguments) + 0.05)

    with pytest.raises(GateBlocked, match="Opacus composes"):
        town.release(town.write(tmp_path), opacus=True)


def start_training(changes=None, label="model", steps=5, features=2, layers=(), model=None, optimizer=None):
    import torch

    from privgeo_tasks.training import Training

    model = model or torch.nn.Sequential(*layers, torch.nn.Linear(features, 1))
    optimizer = optimizer or torch.optim.SGD(model.parameters(), 1)
    figures = {"sample_rate": 0.02, "expected_batch_size": 10, "noise_multiplier": 1.5, "max_grad_norm": 2}
    return Training(contract(changes), model, optimizer, label=label, steps=steps, **figures)


def test_training_is_charged_before_it_starts_as_opacus_would_count_it(home):
    from opacus.accountants import RDPAccountant

    training = start_training(steps=500)

    theirs = RDPAccountant()
    theirs.history = [(1.5, 0.02, 500)]
    assert training.epsilon == pytest.approx(theirs.get_epsilon(0.9e-6), rel=0.01)
    with Ledger(home.ledger_url) as ledger:
        assert 0.1 < ledger.account("town").usage().spent < 1
    with pytest.raises(InputError, match="spends again"):
        start_training()
    with pytest.raises(BudgetRefused):
        start_training(label="longer", steps=5000)


def test_training_takes_one_noisy_step_for_each_batch_that_was_paid_for():
    import torch

    noises = []
    for label in ("first", "second"):
        torch.manual_seed(0)
        training, steps = start_training(label=label, features=5000), 0
        for (rows,) in training.batches(torch.zeros(30, 5000)):  # so few that some batches are empty
            training.model(rows).sum().backward()
            training.optimizer.step()
            steps += 1
        noises.append(next(training.model.parameters()).grad.clone())
        assert steps == 5
        assert list(training.batches(torch.zeros(30, 5000))) == []

        training.optimizer.zero_grad()
        training.model(torch.zeros(3, 5000)).sum().backward()
        with pytest.raises(BudgetRefused, match="not paid for"):
            training.optimizer.step()

    assert float(noises[0].std()) == pytest.approx(1.5 * 2 / 10, rel=0.1)
    assert not torch.equal(*noises)


@pytest.mark.parametrize(
    "changes", [{"geometry.method": "public"}, {"privacy.unit": {"column": "o", "max_records": 2}}]
)
def test_only_record_level_accounts_pay_for_training(changes):
    with pytest.raises(InputError, match="Only an account"):
        start_training(changes)


def test_the_example_trains_a_model_that_beats_guessing():
    assert runpy.run_path(str(ROOT / "examples" / "train_with_opacus.py"))["accuracy"] > 0.68


def test_a_record_with_a_nan_does_not_show_in_the_weights():
    import torch

    training = start_training(steps=3)
    for (rows,) in training.batches(torch.full((500, 2), torch.nan)):
        training.model(rows).mean().backward()
        training.optimizer.step()

    assert all(weights.isfinite().all() for weights in training.model.parameters())


def test_rows_that_are_stacked_twice_take_no_step():
    import torch

    training = start_training()
    before = [weights.detach().clone() for weights in training.model.parameters()]
    (rows,) = next(training.batches(torch.ones(2000, 2)))
    training.model(torch.cat([rows, rows])).mean().backward()

    with pytest.raises(InputError, match="count twice"):
        training.optimizer.step()
    assert all(map(torch.equal, before, training.model.parameters()))


def test_an_embedding_trains_on_batches_that_may_be_empty():
    import torch

    training = start_training(layers=[torch.nn.Embedding(9, 2)], steps=40)
    sizes = []
    for (rows,) in training.batches(torch.arange(30) % 9):
        with torch.autocast("cpu"):
            training.model(rows).mean().backward()
            training.optimizer.step()
        sizes.append(len(rows))

    assert min(sizes) == 0 < max(sizes) and all(weights.isfinite().all() for weights in training.model.parameters())


def test_a_second_pass_over_one_batch_is_refused():
    import torch

    training = start_training()
    (rows,) = next(training.batches(torch.ones(500, 2)))
    training.model(rows).mean().backward()

    with pytest.raises(ValueError, match="accumulation"):
        training.model(rows).mean().backward()


@pytest.mark.parametrize(
    ("make_layer", "cause"),
    [
        (lambda torch: torch.nn.BatchNorm1d(2, affine=False), "mixes records"),
        (lambda torch: torch.nn.Embedding(9, 2, max_norm=1), "max_norm"),
        (lambda torch: torch.nn.EmbeddingBag(9, 2, max_norm=1).requires_grad_(False), "max_norm"),
        (lambda torch: torch.nn.Linear(2, 2).half(), "half precision"),
        (lambda torch: torch.nn.Linear(2, 2).bfloat16(), "half precision"),
        (lambda torch: torch.ao.quantization.MinMaxObserver(), "range of the records"),
        (lambda torch: torch.nn.LSTM(2, 2), "opacus.layers"),
        (lambda torch: torch.nn.LazyLinear(2), "no size"),
        (lambda torch: torch.nn.utils.spectral_norm(torch.nn.Linear(2, 2)), "buffers"),
    ],
)
def test_a_layer_that_cannot_be_trained_privately_is_refused_before_a_charge(make_layer, cause, home):
    import torch

    with pytest.raises(InputError, match=cause):
        start_training(layers=[make_layer(torch)])

    assert not (home.root / "ledger.sqlite").exists()


def test_an_optimizer_that_cannot_take_noisy_steps_is_refused_before_a_charge(home):
    import torch

    model, other = torch.nn.Linear(2, 1), torch.nn.Linear(2, 1)
    with pytest.raises(InputError, match="LBFGS"):
        start_training(model=model, optimizer=torch.optim.LBFGS(model.parameters()))
    with pytest.raises(InputError, match="no others"):
        start_training(model=model, optimizer=torch.optim.SGD([*model.parameters(), other.bias], 1))

    assert not (home.root / "ledger.sqlite").exists()


def test_a_model_can_be_trained_after_the_budget_refused_it():
    import torch

    model = torch.nn.Linear(2, 1)
    with pytest.raises(BudgetRefused):
        start_training(model=model, steps=10**6)

    assert start_training(model=model).epsilon > 0


def test_nothing_that_is_saved_at_any_moment_holds_a_record():
    import torch

    secret, model = 0.123456, torch.nn.Linear(2, 1)
    optimizer = torch.optim.Adam(model.parameters())
    training = start_training(model=model, optimizer=optimizer, steps=2)

    def holds_a_record(thing):
        torch.save(thing, saved := io.BytesIO())
        return struct.pack("<f", secret) in saved.getvalue()

    def check():
        assert not any(map(holds_a_record, (model, training.model, optimizer, training.optimizer, training)))

    records = torch.full((2000, 2), secret)
    assert holds_a_record(records)
    for (rows,) in training.batches(records):
        outputs = training.model(rows)
        check()
        outputs.backward(torch.full_like(outputs, 1 / len(rows)))  # so that each record's gradient is the record
        assert model.weight.grad is None and torch.allclose(model.weight.grad_sample, torch.tensor(secret))
        check()
        training.optimizer.step()
        assert model.weight.grad_sample is model.weight.summed_grad is None
        check()
    model(records)  # an evaluation, with no backward pass
    check()

    torch.save(model, saved := io.BytesIO())
    assert torch.equal(torch.load(io.BytesIO(saved.getvalue()), weights_only=False)(records), model(records))


@pytest.mark.parametrize("with_closure", [False, True])
def test_the_users_own_optimizer_takes_the_noisy_step_and_no_other_optimizer_takes_any(with_closure):
    import torch

    model = torch.nn.Linear(5000, 1)
    optimizer, other = (torch.optim.SGD(model.parameters(), 1) for _ in range(2))
    training, before = start_training(model=model, optimizer=optimizer, steps=1), model.weight.detach().clone()

    def backward():
        model(rows).mean().backward()
        other.step()
        assert torch.equal(model.weight, before)

    (rows,) = next(training.batches(torch.ones(500, 5000)))
    if not with_closure:
        backward()
    optimizer.step(backward if with_closure else None)
    assert float((model.weight.detach() - before).std()) == pytest.approx(1.5 * 2 / 10, rel=0.1)

    before = model.weight.detach().clone()
    backward()
    with pytest.raises(BudgetRefused, match="not paid for"):
        optimizer.step()
    assert torch.equal(model.weight, before)


def test_a_layer_that_learns_in_its_forward_pass_is_undone_and_refused():
    import torch

    class Centring(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("centre", torch.zeros(2))

        def forward(self, rows):
            self.centre += rows.mean(dim=0)
            return rows - self.centre

    training = start_training(layers=[layer := Centring()])
    (rows,) = next(training.batches(torch.ones(2000, 2)))
    with pytest.raises(InputError, match="Centring changed its 'centre'"):
        training.model(rows)

    assert not layer.centre.any()


@pytest.mark.parametrize("loss", ["weighted", "weighted, of log-probabilities", "ignoring a class"])
def test_class_weights_let_no_record_change_the_gradients_of_the_others(loss):
    import torch
    from torch.nn import functional

    model, weight = torch.nn.Linear(2, 2), torch.tensor([0.5, 100])
    training = start_training(model=model)
    loss_of = {
        "weighted": torch.nn.CrossEntropyLoss(weight),
        "weighted, of log-probabilities": lambda out, labels: functional.nll_loss(out.log_softmax(1), labels, weight),
        "ignoring a class": lambda out, labels: functional.cross_entropy(out, labels, ignore_index=1),
    }[loss]
    rows, labels, gradients = torch.ones(11, 2), torch.tensor([0] * 10 + [1]), []
    for size, _ in zip((10, 11), training.batches(torch.ones(5000)), strict=False):
        loss_of(training.model(rows[:size]), labels[:size]).backward()
        gradients.append(model.weight.grad_sample[:10])

    assert torch.allclose(*gradients) and gradients[0].any()
    assert float(f"{model(rows).exp().mean():.3f}") > 0
    assert type(gradients[0]) is type(model(rows).detach()) is torch.Tensor
