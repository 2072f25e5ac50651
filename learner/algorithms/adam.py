"""Fused Adam, with a rate for each head and a state made of named tensors.

`torch.optim.Adam` takes a second to construct, as it imports the compiler, and has one rate for
each tensor, where an ensemble's heads are slices of one.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from footfall.core.network import Actor, Critic
from footfall.learner.algorithms.eigenbasis import MOST_INPUTS, Eigenbasis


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
        gradients = [gradient.contiguous() for gradient in gradients]  # the kernel ignores strides
        for i, basis in self._bases.items():
            moved[i], gradients[i] = basis.step, basis.rotate(gradients[i])
        adam(
            moved,
            gradients,
            self._means,
            self._squares,
            [],
            self._steps,
            fused=True,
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
