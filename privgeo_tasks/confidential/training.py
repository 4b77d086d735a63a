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
from torch.nn.modules.batchnorm import _BatchNorm

from privgeo_tasks.contract import Contract
from privgeo_tasks.errors import BudgetRefused, InputError
from privgeo_tasks.home import Home
from privgeo_tasks.job import Job
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.privacy import accounting
from privgeo_tasks.privacy.accounting import TrainingCharge
from privgeo_tasks.privacy.noise import Noise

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
        if not contract.synthesizes or contract.privacy.person:
            raise InputError("Only an account with method `synthesize` and unit `record` can pay for training.")
        positive = (sample_rate, steps, expected_batch_size, noise_multiplier, max_grad_norm)
        if not all(0 < value < math.inf for value in positive) or sample_rate > 1 or steps % 1:
            raise InputError("Every training figure must be above 0, `steps` whole, and `sample_rate` at most 1.")
        for name, layer in model.named_modules():
            if isinstance(layer, _BatchNorm) or getattr(layer, "track_running_stats", False):
                raise InputError(f"The layer {name!r} mixes records or keeps their statistics. Use GroupNorm.")
        self.model = GradSampleModule(model)
        self.model.forbid_grad_accumulation()  # each pass is clipped on its own, so a second would double the bound
        self.optimizer = _PaidOptimizer(
            optimizer,
            noise_multiplier=0,
            max_grad_norm=max_grad_norm,
            expected_batch_size=expected_batch_size,
        )
        self.optimizer.paid_multiplier = noise_multiplier
        charge = _charge(sample_rate, int(steps), noise_multiplier)
        self.epsilon = accounting.composed_epsilon([charge], contract.privacy.delta)
        job = Job.request(Home.locate(), contract, label=label, all_time=True)
        with Ledger(job.home.ledger_url) as ledger:
            ledger.spend_at_once(job, charge, self.epsilon)
        self._sample_rate, self._steps_left = sample_rate, int(steps)

    def batches(self, *tensors: torch.Tensor) -> Iterator[Sequence[torch.Tensor]]:
        """Rows of `tensors`, one for each record, until the steps that were paid for are used up."""
        while self._steps_left:
            self._steps_left -= 1
            chances = np.frombuffer(secrets.token_bytes(8 * len(tensors[0])), np.uint64)
            rows = torch.from_numpy(np.flatnonzero(chances <= max(int(self._sample_rate * 2**64) - 1, 0)))
            self.optimizer.zero_grad(set_to_none=True)  # one step must not hold two batches
            self.optimizer.has_fresh_batch = True
            yield [tensor[rows] for tensor in tensors]


class _PaidOptimizer(DPOptimizer):  # type: ignore[misc]
    paid_multiplier = math.inf
    has_fresh_batch = False

    def clip_and_accumulate(self) -> None:
        """A NaN would pass through clipping, and show in every weight that its record was there."""
        for gradients in self.grad_samples:
            gradients.nan_to_num_(0, 0, 0)
        super().clip_and_accumulate()

    def add_noise(self) -> None:
        """The noise is ours: torch's generator has a short seed, which training scripts often fix."""
        if not self.has_fresh_batch:
            raise BudgetRefused("This step was not paid for. Take one step for each batch, until they run out.")
        self.has_fresh_batch = False
        super().add_noise()
        # Sums are rounded to a lattice, so that no low bit survives. That adds √size steps to their sensitivity.
        step = self.max_grad_norm / STEPS_PER_NORM
        sensitivity = STEPS_PER_NORM + math.sqrt(sum(parameter.numel() for parameter in self.params))
        for parameter in self.params:
            noise = Noise(secrets.token_bytes(32), "gaussian", self.paid_multiplier * sensitivity)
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
