"""Fused Adam, with a rate for each head and a state made of named tensors.

`torch.optim.Adam` takes a second to construct, as it imports the compiler, and has one rate for
each tensor, where an ensemble's heads are slices of one.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from footfall.core.network import Actor, Critic


class Adam:
    def __init__(self, parameters: Iterable[Tensor], rate: float) -> None:
        self.parameters = list(parameters)
        self._rate = rate
        self._means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._steps = [parameter.new_zeros(()) for parameter in self.parameters]

    def minimise(self, loss: Tensor) -> None:
        """One step down the gradient of `loss`, which is taken for these parameters only."""
        self.step(torch.autograd.grad(loss, self.parameters))

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor]) -> None:
        adam(
            self.parameters,
            [gradient.contiguous() for gradient in gradients],  # the fused kernel ignores strides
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

    def state_dict(self) -> dict[str, Tensor]:
        """The live tensors, as a module gives them."""
        kinds = {"mean": self._means, "square": self._squares, "step": self._steps}
        return {f"{kind}.{i}": x for kind, state in kinds.items() for i, x in enumerate(state)}


class HeadAdam(Adam):
    """Towers learn at `rate`, and head i at `rate` × (1 + i × `spread`)."""

    def __init__(self, network: Actor | Critic, rate: float, heads: int, spread: float) -> None:
        super().__init__(network.parameters(), rate)
        owned = nn.ModuleList([network.hidden, network.out]).parameters() if spread else ()
        self._by_head = [parameter.detach().view(heads, -1) for parameter in owned]
        self._shares = 1 + spread * torch.arange(heads, device=network.out.bias.device)[:, None]

    def step(self, gradients: Sequence[Tensor]) -> None:
        # Adam's step is proportional to its rate, so each head's is stretched afterwards.
        starts = [weights.clone() for weights in self._by_head]
        super().step(gradients)
        for weights, start in zip(self._by_head, starts, strict=True):
            torch.lerp(start, weights, self._shares, out=weights)
