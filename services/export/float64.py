"""Keeps a traced graph in float64 throughout, by other spellings of a few of torch's functions."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


def _constant(value: float, like: Tensor) -> Tensor:
    """With dimensions, or onnxruntime folds it into a matrix product as a float32 factor."""
    return like.new_tensor(value).view([1] * like.ndim)


def _mul(x: Tensor, factor: Tensor | float) -> Tensor:
    return x * (_constant(factor, x) if isinstance(factor, float) else factor)


def _clamp(x: Tensor, low: float, high: float) -> Tensor:
    return x.clamp(_constant(low, x), _constant(high, x))


def _new_full(like: Tensor, size: tuple[int, ...], value: float) -> Tensor:
    return like.new_tensor(value).expand(size)


def _selu(x: Tensor) -> Tensor:
    return _mul(x.relu() + _mul(x.clamp(max=0).exp() - 1, 1.6732632423543772), 1.0507009873554805)


def _silu(x: Tensor, inplace: bool = False) -> Tensor:
    return x / (1 + (-x).exp())


def _conv2d(x: Tensor, filters: Tensor, bias: Tensor, stride: int) -> Tensor:
    outputs, _, kernel, _ = filters.shape
    sides = [(side - kernel) // stride + 1 for side in x.shape[2:]]
    patches = functional.unfold(x, kernel, stride=stride)
    return (filters.flatten(1) @ patches + bias[:, None]).reshape(-1, outputs, *sides)


_SPELLINGS: dict[Any, Callable[..., Tensor]] = {
    # The exporter rounds a Python float to float32, and leaves a tensor as it is.
    Tensor.mul: _mul,
    Tensor.clamp_: _clamp,
    Tensor.new_full: _new_full,
    # onnxruntime has these operators for float32 only.
    torch.selu_: _selu,
    functional.silu: _silu,
    functional.conv2d: _conv2d,
}


class InFloat64(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _SPELLINGS.get(func, func)(*args, **kwargs or {})
