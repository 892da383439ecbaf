"""Gradient descent in rounds, between which the caller mines new hard negatives."""

from collections.abc import Callable

import torch

from enfold.model.gpu.device import working_on


class Descent:
    def __init__(
        self, net: torch.nn.Module, rate: float, decay: float, step_taken: Callable[[], bool]
    ) -> None:
        """The rate falls by `decay` each round. `step_taken` returns whether to go on."""
        self._optimiser = torch.optim.Adam(net.parameters(), lr=rate, eps=1e-12)
        self._device = next(net.parameters()).device
        self._decay, self._step_taken = decay, step_taken

    def round(self, loss: Callable[[], torch.Tensor], steps: int) -> None:
        for _ in range(steps):
            with working_on(self._device):
                self._optimiser.zero_grad()
                torch.autograd.backward(loss())
                self._optimiser.step()
            if not self._step_taken():
                break
        for group in self._optimiser.param_groups:
            group["lr"] *= self._decay
