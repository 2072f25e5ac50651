"""Coordinates in which a layer's gradients are uncorrelated across its inputs.

Adam scales each weight apart, so it is slow where inputs move together, as a body's joints do.
Running it in this basis is the input side of SOAP (Vyas et al. 2024, arXiv:2409.11321).
"""

import torch
from torch import Tensor

MOST_INPUTS = 256  # a wider layer's rotations cost more than they gain
MEMORY = 32  # gradients in the covariance
SAMPLE_EVERY, REFRESH_EVERY = 5, 200  # updates
EARLY_REFRESHES = (2, 10, 30, 100)


class Eigenbasis:
    """For `weight`, [members, inputs, outputs]. Adam reads `rotate` and writes to `step`."""

    def __init__(self, weight: Tensor) -> None:
        members, inputs, _ = weight.shape
        self.step = torch.zeros_like(weight)
        self._weight = weight.detach()
        self._gradient = torch.zeros_like(weight)
        self._covariance = weight.new_zeros(members, inputs, inputs)
        self._basis = torch.eye(inputs, device=weight.device).repeat(members, 1, 1)

    def rotate(self, gradient: Tensor) -> Tensor:
        return torch.bmm(self._basis.mT, self._gradient.copy_(gradient))

    def take_step(self) -> None:
        self._weight.baddbmm_(self._basis, self.step)
        self.step.zero_()

    def adapt(self, updates: int, mean: Tensor, square: Tensor) -> None:
        """Follow the gradients, and carry Adam's moments into each new basis."""
        if updates % SAMPLE_EVERY == 0 or updates < MEMORY:
            self._covariance.baddbmm_(self._gradient, self._gradient.mT, beta=1 - 1 / MEMORY)
        if updates % REFRESH_EVERY == 0 or updates in EARLY_REFRESHES:
            # A diverged learner is reported by its losses, not by a failed decomposition.
            covariance = self._covariance.nan_to_num(0, 0, 0).double()
            basis = torch.linalg.eigh(covariance).eigenvectors.to(self._basis)
            change = basis.mT @ self._basis
            if updates == EARLY_REFRESHES[0]:
                change.zero_()  # or the strongest direction's squares would slow all others
            mean.copy_(change @ mean)
            square.copy_(change.square() @ square)
            self._basis.copy_(basis)

    def state_dict(self) -> dict[str, Tensor]:
        return {"gradient": self._gradient, "covariance": self._covariance, "basis": self._basis}
