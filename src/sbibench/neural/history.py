"""What a step of a series is conditioned on: θ, the time, and all earlier steps."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

NUM_LAGS = 8  # they give the density's linear start an autoregression
NUM_CLOCKS = 8  # learned features of the time, such as a season


class History(nn.Module):
    def __init__(self, dim_theta: int, num_steps: int, channels: int, width: int) -> None:
        super().__init__()
        self.channels, size = channels, max(1, width // 2)
        time = (torch.arange(num_steps)[:, None] + 0.5) / num_steps
        self.clock = nn.Parameter((torch.pi * time * torch.arange(1, NUM_CLOCKS + 1)).cos())
        self.of_theta = nn.Linear(dim_theta, max(1, size // 2))
        inputs = channels + NUM_CLOCKS + self.of_theta.out_features
        # torch has a fused kernel for this on the CPU, and none for a GRU.
        self.recurrent = nn.LSTM(inputs, size, batch_first=True)

    def forward(self, z: Tensor, y: Tensor, steps: Tensor | slice) -> Tensor:
        """(n, dim_theta) and (n, T, channels) → the contexts (n, steps, size)."""
        lags = pad(y, (0, 0, NUM_LAGS, 0))[:, :-1].unfold(1, NUM_LAGS, 1)  # (n, T, channels, lags)
        memory = self._remember(z, lags[..., -1], self.clock, None)[0]
        return self._joined(z, lags[:, steps], self.clock[steps], memory[:, steps])

    def unroll(self, z: Tensor, draw: Callable[[int, Tensor], Tensor]) -> Tensor:
        """(n, T, channels), by feeding back each step's `draw(step, context)`."""
        lags, state, drawn = z.new_zeros(len(z), 1, self.channels, NUM_LAGS), None, []
        for step, clock in enumerate(self.clock[:, None]):
            memory, state = self._remember(z, lags[..., -1], clock, state)
            drawn.append(draw(step, self._joined(z, lags, clock, memory)[:, 0])[:, None])
            lags = torch.cat([lags[..., 1:], drawn[-1][..., None]], -1)
        return torch.cat(drawn, 1)

    def _remember(
        self, z: Tensor, previous: Tensor, clock: Tensor, state: tuple[Tensor, Tensor] | None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        return self.recurrent(_side_by_side(previous, clock, self.of_theta(z)[:, None]), state)

    def _joined(self, z: Tensor, lags: Tensor, clock: Tensor, memory: Tensor) -> Tensor:
        return _side_by_side(memory, lags.flatten(2), clock, z[:, None])


def _side_by_side(first: Tensor, *others: Tensor) -> Tensor:
    return torch.cat([first, *(part.expand(*first.shape[:2], -1) for part in others)], -1)
