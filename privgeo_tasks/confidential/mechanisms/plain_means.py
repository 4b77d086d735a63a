"""Makes torch's classification losses a plain mean over the batch.

With `weight` or `ignore_index`, they divide by the total weight of the batch's labels. One record would then rescale
every other record's gradient, and move the clipped sum by far more than `max_grad_norm`.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional
from torch.utils._pytree import tree_map_only

WEIGHED_BY_LABELS = (functional.cross_entropy, functional.nll_loss)


class _Output(torch.Tensor):  # type: ignore[misc]
    """A model's output, or a tensor that is computed from it."""

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func in WEIGHED_BY_LABELS and kwargs and kwargs["reduction"] == "mean" and kwargs["reduce"] is not False:
            return func(*args, **kwargs | {"reduction": "none"}).mean()
        result = super().__torch_function__(func, types, args, kwargs)
        return tree_map_only(cls, _plain_unless_learning, result)

    def __format__(self, spec: str) -> str:
        return format(self.as_subclass(torch.Tensor), spec)  # torch formats no subclass as a number


def mark_outputs(model: torch.nn.Module, inputs: object, outputs: Any) -> Any:
    """A forward hook, after which a loss on the outputs is a plain mean."""
    return tree_map_only(torch.Tensor, lambda each: each.as_subclass(_Output) if each.requires_grad else each, outputs)


def _plain_unless_learning(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if tensor.requires_grad else tensor.as_subclass(torch.Tensor)
