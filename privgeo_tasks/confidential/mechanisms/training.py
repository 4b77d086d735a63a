"""DP-SGD through Opacus, paid for from the dataset's account. Needs the extra privgeo[opacus].

Neighbours differ by one record added or removed. Each step takes every record with a declared chance, clips each
gradient to `max_grad_norm`, which is the sum's L2 sensitivity, and adds Gaussian noise (Abadi et al. 2016). Opacus
gives the cost (Mironov, Talwar and Zhang 2019). Nothing is derived from the number of records.
"""

import math
import secrets
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from opacus import GradSampleModule
from opacus.accountants.analysis.rdp import compute_rdp
from opacus.optimizers import DPOptimizer

from privgeo_tasks.confidential.mechanisms import model_guards
from privgeo_tasks.contract import Contract
from privgeo_tasks.errors import BudgetRefused, InputError
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.methods import method_of
from privgeo_tasks.methods.neighbours import add_or_remove
from privgeo_tasks.privacy import accounting
from privgeo_tasks.privacy.accounting import TrainingCharge
from privgeo_tasks.privacy.noise import Noise
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import Job

HIGHEST_ORDER = 1000  # beyond, Opacus's binomials overflow
STEPS_PER_NORM = 2**24  # as fine as a float32


class Training:
    """A training run, charged in full when it is made. Take one `step` for each of its `batches`."""

    def __init__(
        self,
        contract: Contract,
        model: torch.nn.Module,
        optimizer: torch.optim.Optimizer,
        *,
        label: str,
        sample_rate: float,
        steps: int,
        expected_batch_size: float,
        noise_multiplier: float,
        max_grad_norm: float,
    ) -> None:
        if method_of(contract).neighbours != add_or_remove(1) or contract.privacy.person:
            raise InputError("Only an account with method `synthesize` and unit `record` can pay for training.")
        positive = (sample_rate, steps, expected_batch_size, noise_multiplier, max_grad_norm)
        if not all(0 < value < math.inf for value in positive) or sample_rate > 1 or steps % 1:
            raise InputError("Every training figure must be above 0, `steps` whole, and `sample_rate` at most 1.")
        model_guards.refuse_unless_trainable(model, optimizer)
        charge = _charge(sample_rate, int(steps), noise_multiplier)
        self.epsilon = accounting.composed_epsilon([charge], contract.privacy.delta)
        job = Job.request(Home.locate(), contract, label=label, all_time=True)
        with Ledger.of(job.home) as ledger:
            ledger.spend_at_once(job, charge, self.epsilon)
        self._sample_rate, self._steps_left = sample_rate, int(steps)

        # Only now, so that a refusal leaves the model and the optimizer as they were.
        self.model = GradSampleModule(model)
        self.model.forbid_grad_accumulation()  # each pass is clipped on its own, so a second would double the bound
        model_guards.guard(model)
        self.optimizer = _PaidOptimizer(
            optimizer, model, noise_multiplier, max_grad_norm=max_grad_norm, expected_batch_size=expected_batch_size
        )

    def batches(self, *tensors: torch.Tensor) -> Iterator[Sequence[torch.Tensor]]:
        """Rows of `tensors`, one for each record, until the steps that were paid for are used up."""
        while self._steps_left:
            self._steps_left -= 1
            chances = np.frombuffer(secrets.token_bytes(8 * len(tensors[0])), np.uint64)
            rows = torch.from_numpy(np.flatnonzero(chances <= max(int(self._sample_rate * 2**64) - 1, 0)))
            self.optimizer.zero_grad(set_to_none=True)  # one step must not hold two batches
            model_guards.forget_batch(self.model)
            self.optimizer.fresh_batch_size = len(rows)
            yield [tensor[rows] for tensor in tensors]
        model_guards.forget_batch(self.model)


class _PaidOptimizer(DPOptimizer):  # type: ignore[misc]
    """Takes one noisy step for each batch, whether it is stepped itself or the optimizer that it wraps is."""

    def __init__(self, optimizer: torch.optim.Optimizer, model: torch.nn.Module, multiplier: float, **clipping: float):
        super().__init__(optimizer, noise_multiplier=0, **clipping)
        self.fresh_batch_size: int | None = None  # of the batch whose step is yet to be taken
        self._model, self._multiplier = model, multiplier
        optimizer.register_step_pre_hook(self._before_wrapped_step)

    def _before_wrapped_step(self, _: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        optimizer, *rest = args
        if closure := kwargs.pop("closure", rest[0] if rest else None):
            with torch.enable_grad():
                closure()
        if self.fresh_batch_size is not None or any(weights.grad_sample is not None for weights in self.params):
            self.pre_step()
        return (optimizer,), kwargs

    def pre_step(self, closure: object = None) -> bool:
        """Put the noisy gradient on each parameter, and leave nothing else of the batch."""
        batch_size, self.fresh_batch_size = self.fresh_batch_size, None
        try:
            if batch_size is None:
                raise BudgetRefused("This step was not paid for. Take one step for each batch, until they run out.")
            if any(len(gradients) > batch_size for gradients in self.grad_samples):
                raise InputError(
                    "A layer saw more rows than the batch has, so a record could count twice. "
                    "Pass each row once, and keep the records along the first axis."
                )
            with torch.autocast(self.params[0].device.type, enabled=False):
                return bool(super().pre_step())
        finally:
            model_guards.forget_batch(self._model)

    def clip_and_accumulate(self) -> None:
        """Clip in full precision. A NaN would pass through, and show in every weight that its record was there."""
        for weights, gradients in zip(self.params, self.grad_samples, strict=True):
            weights.grad_sample = gradients.to(weights.dtype).nan_to_num_(0, 0, 0)
        super().clip_and_accumulate()

    def add_noise(self) -> None:
        """The noise is ours: torch's generator has a short seed, which training scripts often fix."""
        super().add_noise()
        # Sums are rounded to a lattice, so that no low bit survives. That adds √size steps to their sensitivity.
        step = self.max_grad_norm / STEPS_PER_NORM
        sensitivity = STEPS_PER_NORM + math.sqrt(sum(parameter.numel() for parameter in self.params))
        for parameter in self.params:
            noise = Noise(secrets.token_bytes(32), "gaussian", self._multiplier * sensitivity)
            draws = torch.from_numpy(noise.at(np.arange(parameter.numel()))).view_as(parameter)
            parameter.grad = (((parameter.grad.cpu().double() / step).round() + draws) * step).to(parameter)


def _charge(sample_rate: float, steps: int, noise_multiplier: float) -> TrainingCharge:
    orders = [order for order in accounting.ORDERS if order <= HIGHEST_ORDER]
    curve: Any = compute_rdp(q=sample_rate, noise_multiplier=noise_multiplier, steps=steps, orders=orders)
    return TrainingCharge(
        name="DP-SGD",
        stage="training",
        mechanism="gaussian",
        amount=steps / (2 * noise_multiplier**2),
        sample_rate=sample_rate,
        steps=steps,
        noise_multiplier=noise_multiplier,
        curve=tuple(curve.tolist()),
    )
