"""Traces the policy, between the env's own observations and actions, into an ONNX graph."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import onnx
import onnx_ir
import onnxscript.optimizer
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from footfall.core.policy import Policy
from footfall.services.export.float64 import InFloat64
from footfall.services.export.layout import OUTPUT, Input, inputs_of

OPSET = 18  # the oldest that torch writes


class Acting(nn.Module):
    """`Policy.act` for a batch: `Spaces.flatten` and `Spaces.to_env`, on tensors, around it."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        spaces, self.dtype = policy.spaces, policy.statistics.shift.dtype
        low, high = torch.tensor([spaces.action_low, spaces.action_high], dtype=self.dtype)
        self.low, self.high = nn.Buffer(low.clone()), nn.Buffer(high.clone())

    def forward(self, arrays: Sequence[Tensor]) -> Tensor:
        spaces, low, high = self.policy.spaces, self.low, self.high
        parts = []
        for field, array in zip(spaces.fields, arrays, strict=True):
            if (first := field.one_hot_from) is not None:
                array = array[:, None] == torch.arange(first, first + field.size)
            parts.append(array.reshape(array.shape[0], field.size).to(self.dtype))
        with InFloat64() if self.dtype == torch.float64 else nullcontext():
            actions = self.policy(torch.cat(parts, 1))
        # Rounded as in `decide`. Wide bounds would magnify the difference beyond the tolerance.
        actions = actions.float().to(self.dtype)
        scaled = (
            low + actions if spaces.discrete else (high + low) / 2 + actions * ((high - low) / 2)
        )
        typed: Tensor = scaled.clamp(low, high).to(getattr(torch, spaces.action_dtype))
        return typed.reshape(-1, *spaces.action_shape)


def trace(policy: Policy) -> onnx.ModelProto:
    """The graph computes in the policy's dtype."""
    inputs = inputs_of(policy.spaces)
    with _quiet():
        program = torch.onnx.export(
            Acting(policy).eval(),
            (list(map(_example, inputs)),),
            input_names=[each.name for each in inputs],
            output_names=[OUTPUT],
            dynamic_shapes=([{0: "batch"} for _ in inputs],),
            opset_version=OPSET,
            optimize=False,  # its rules drop a factor that is merely close to 1
            verbose=False,
        )
    assert program is not None
    model = program.model
    onnxscript.optimizer.fold_constants(model)
    onnxscript.optimizer.remove_unused_nodes(model)
    ClearMetadataAndDocStringPass()(model)  # stack traces, with this machine's paths
    return onnx_ir.to_proto(model)


def _example(input: Input) -> Tensor:
    """Two rows: tracing would fix a size of 1 for good."""
    return torch.zeros((2, *input.shape), dtype=getattr(torch, input.dtype))


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own affairs, such as that torchvision is not installed."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
