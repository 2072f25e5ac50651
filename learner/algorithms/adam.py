"""Fused Adam, with a rate for each head and a state made of named tensors.

`torch.optim.Adam` takes a second to construct, as it imports the compiler, and has one rate for
each tensor, where an ensemble's heads are slices of one.
"""

from collections.abc import Iterable, Sequence
from math import ceil

import torch
from torch import Tensor, nn

from footfall.core.network import Actor, Critic
from footfall.learner.algorithms.eigenbasis import MOST_INPUTS, Eigenbasis

# CUDA's kernel gives up to 65,536 values of a tensor to one block of threads, which leaves most of
# a GPU idle on networks this small. In a graph, where cutting is free, it gets them in pieces.
PIECES = 28  # with the small tensors, about as many as one launch takes


class Adam:
    def __init__(self, parameters: Iterable[Tensor], rate: float, rotate: bool = False) -> None:
        """With `rotate`, each layer's weights move in their `Eigenbasis`."""
        self.parameters = list(parameters)
        self._rate = rate
        self._means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._steps = [parameter.new_zeros(()) for parameter in self.parameters]
        self._bases = {
            i: Eigenbasis(parameter)
            for i, parameter in enumerate(self.parameters)
            if rotate and 1 < parameter.shape[1] <= MOST_INPUTS  # a bias has one row
        }

    def adapt(self, updates: int) -> None:
        """The host's part of an update."""
        for i, basis in self._bases.items():
            basis.adapt(updates, self._means[i], self._squares[i])

    def minimise(self, loss: Tensor) -> None:
        """One step down the gradient of `loss`, which is taken for these parameters only."""
        self.step(torch.autograd.grad(loss, self.parameters))

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor]) -> None:
        moved = list(self.parameters)
        slopes = [gradient.contiguous() for gradient in gradients]  # the kernel ignores strides
        for i, basis in self._bases.items():
            moved[i], slopes[i] = basis.step, basis.rotate(slopes[i])
        torch._foreach_add_(self._steps, 1)
        tensors, steps = [moved, slopes, self._means, self._squares], self._steps
        if steps[0].is_cuda and torch.cuda.is_current_stream_capturing():
            size = 4096 * ceil(sum(x.numel() for x in moved) / PIECES / 4096)
            steps = [n for n, x in zip(steps, moved, strict=True) for _ in _cut(x, size)]
            tensors = [[piece for x in kind for piece in _cut(x, size)] for kind in tensors]
        moved, slopes, means, squares = tensors
        torch._fused_adam_(
            moved,
            slopes,
            means,
            squares,
            [],
            steps,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )
        for basis in self._bases.values():
            basis.take_step()

    def state_dict(self) -> dict[str, Tensor]:
        """The live tensors, as a module gives them."""
        kinds = {"mean": self._means, "square": self._squares, "step": self._steps}
        state = {f"{kind}.{i}": x for kind, xs in kinds.items() for i, x in enumerate(xs)}
        for i, basis in self._bases.items():
            state |= {f"{kind}.{i}": x for kind, x in basis.state_dict().items()}
        return state


class HeadAdam(Adam):
    """Towers learn at `rate`, and head i at `rate` × (1 + i × `spread`)."""

    def __init__(
        self, network: Actor | Critic, rate: float, heads: int, spread: float, rotate: bool = False
    ) -> None:
        super().__init__(network.parameters(), rate, rotate)
        owned = nn.ModuleList([network.hidden, network.out]).parameters() if spread else ()
        self._by_head = [parameter.detach().view(heads, -1) for parameter in owned]
        self._shares = 1 + spread * torch.arange(heads, device=network.out.bias.device)[:, None]

    def step(self, gradients: Sequence[Tensor]) -> None:
        # Adam's step is proportional to its rate, so each head's is stretched afterwards.
        starts = [weights.clone() for weights in self._by_head]
        super().step(gradients)
        for weights, start in zip(self._by_head, starts, strict=True):
            torch.lerp(start, weights, self._shares, out=weights)


def _cut(tensor: Tensor, size: int) -> Sequence[Tensor]:
    return torch.split(tensor.view(-1), size)
