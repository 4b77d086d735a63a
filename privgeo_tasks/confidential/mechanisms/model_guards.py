"""Keep the records out of a model, except through DP-SGD's noisy step.

A layer may update itself as records pass through it, and Opacus leaves each record's input and gradient on the model,
where `torch.save` would find them.
"""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

import torch
from opacus import GradSampleModule
from torch import nn
from torch.ao.quantization import FakeQuantizeBase, ObserverBase
from torch.nn.modules.batchnorm import _BatchNorm

from privgeo_tasks.confidential.mechanisms.plain_means import mark_outputs
from privgeo_tasks.errors import InputError

PRECISE_DTYPES = (torch.float32, torch.float64)
BETWEEN_STEPS = {"grad_sample": None, "summed_grad": None, "_forward_counter": 0}  # what Opacus keeps on a parameter


def refuse_unless_trainable(model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    """Refuse a model or optimizer that would learn outside the noisy step, or fail once it has been paid for."""
    for name, layer in model.named_modules():
        if fault := _layer_fault(layer):
            raise InputError(f"The layer {name or type(layer).__name__!r} {fault}")
    if hasattr(model, "autograd_grad_sample_hooks") or isinstance(model, GradSampleModule):
        raise InputError("The model is already wrapped for DP-SGD. Make a new one, and load this one's state_dict.")
    if isinstance(optimizer, torch.optim.LBFGS | torch.optim.SparseAdam):
        raise InputError(f"{type(optimizer).__name__} cannot step on one dense, noisy gradient. Use SGD or Adam.")
    stepped = {weights for group in optimizer.param_groups for weights in group["params"] if weights.requires_grad}
    if not stepped or not stepped <= set(model.parameters()):
        raise InputError("The optimizer must hold trainable parameters of the model, and no others.")


def _layer_fault(layer: nn.Module) -> str | None:
    own = list(layer.parameters(recurse=False))
    if isinstance(layer, _BatchNorm) or getattr(layer, "track_running_stats", False):
        return "mixes records or keeps their statistics. Use GroupNorm."
    if isinstance(layer, nn.Embedding | nn.EmbeddingBag) and layer.max_norm is not None:
        return "rescales the rows that the records look up, with no noise. Remove `max_norm`."
    if isinstance(layer, ObserverBase | FakeQuantizeBase):
        return "keeps the range of the records' values. Quantize after training, on public data."
    if isinstance(layer, nn.RNNBase | nn.MultiheadAttention):
        return "gives no gradient for each record. Use its counterpart from opacus.layers."
    if any(map(nn.parameter.is_lazy, own)):
        return "has no size yet. Declare its input size."
    if any(weights.requires_grad and weights.dtype not in PRECISE_DTYPES for weights in own):
        return (
            "is not in float32 or float64. In half precision, rounding breaks the clipping bound. Call model.float()."
        )
    if any(weights.requires_grad for weights in own) and list(layer.buffers()):
        return "has both weights and buffers, which Opacus cannot train. Move the buffers to a layer of their own."
    return None


def guard(model: nn.Module) -> None:
    """From now on the model holds no raw gradient, saves nothing of a batch, and cannot change in a forward pass."""
    for weights in model.parameters():
        # Pickling takes a parameter's extra attributes from this, so a save in mid-step is clean too.
        vars(weights)["__getstate__"] = partial(dict, BETWEEN_STEPS)
        if weights.requires_grad:
            weights.register_post_accumulate_grad_hook(_drop_gradient)
    watch = _StateWatch()
    model.register_forward_pre_hook(watch.remember)
    model.register_forward_hook(watch.restore, always_call=True)
    model.register_forward_hook(mark_outputs)
    forget_batch(model)


def forget_batch(model: nn.Module) -> None:
    """Remove all that Opacus has kept of the last batch."""
    for weights in model.parameters():
        vars(weights).update(BETWEEN_STEPS)
        vars(weights).pop("_current_grad_sample", None)
    for layer in model.modules():
        if list(layer.parameters(recurse=False)):
            vars(layer)["activations"] = _Unsaved()
            vars(layer).pop("max_batch_len", None)


def _drop_gradient(weights: torch.Tensor) -> None:
    weights.grad = None


class _Unsaved(list[Any]):
    """A list that is empty once it has been pickled or copied."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()


class _StateWatch:
    """Undoes and refuses any change that a forward pass makes to weights or buffers, as a custom layer's may."""

    def __init__(self) -> None:
        self._before: dict[tuple[nn.Module, str], torch.Tensor] = {}

    def remember(self, model: nn.Module, inputs: object) -> None:
        self._before = {place: tensor.detach().clone() for place, tensor in _state(model)}

    def restore(self, model: nn.Module, inputs: object, output: object) -> None:
        before, self._before = self._before, {}
        changed = [(place, tensor) for place, tensor in _state(model) if not _is_same(before.get(place), tensor)]
        for (layer, name), tensor in changed:
            if (layer, name) in before:
                tensor.data = before[layer, name]
            else:
                setattr(layer, name, None)
        if changed:
            layer, name = changed[0][0]
            raise InputError(
                f"{type(layer).__name__} changed its {name!r} in a forward pass, with no noise. Stop that."
            )


def _state(model: nn.Module) -> Iterator[tuple[tuple[nn.Module, str], torch.Tensor]]:
    for layer in model.modules():
        for name, tensor in chain(layer.named_parameters(recurse=False), layer.named_buffers(recurse=False)):
            yield (layer, name), tensor


def _is_same(before: torch.Tensor | None, after: torch.Tensor) -> bool:
    if before is None or before.shape != after.shape:
        return False
    return bool(((before == after) | (before.isnan() & after.isnan())).all())
