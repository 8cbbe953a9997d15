"""Priors that torch has no distribution for."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Distribution, constraints

from sbibench.arrays import Array, Rng, stream
from sbibench.errors import InputError
from sbibench.priors import Prior
from sbibench.transforms import BOX, ParameterTransform

NUM_NORMALISING_DRAWS = 100_000


class Marginals(Distribution):
    """Independent frozen distributions of `scipy.stats`, restricted to where `allowed(theta)`.

    The restriction's mass is estimated, to about 0.003 nats if it keeps half.
    """

    arg_constraints = {}  # noqa: RUF012

    def __init__(
        self, marginals: Sequence[Any], allowed: Callable[[Array], Array] | None = None
    ) -> None:
        super().__init__(event_shape=torch.Size([len(marginals)]), validate_args=False)
        self.marginals, self.mass = tuple(marginals), 1.0
        self.allowed = allowed or (lambda theta: np.ones(theta.shape[:-1], dtype=bool))
        # A tensor, since sbi's adapter converts those to set the precision of the draws.
        self.ends = torch.tensor([part.support() for part in marginals], dtype=torch.float64).T
        if allowed:
            self.mass = allowed(self._unrestricted(NUM_NORMALISING_DRAWS, stream("mass"))).mean()
        if self.mass < 0.01:
            raise InputError(f"The prior's restriction keeps only {self.mass:.2%} of its draws.")

    @property
    def support(self) -> constraints.Constraint:
        return constraints.independent(constraints.interval(*self.ends), 1)

    def _unrestricted(self, size: int, rng: Rng) -> Array:
        return np.column_stack([part.rvs(size=size, random_state=rng) for part in self.marginals])

    def sample(self, sample_shape: Any = ()) -> Tensor:
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        size, kept = torch.Size(sample_shape).numel(), np.empty((0, len(self.marginals)))
        while len(kept) < size:
            draws = self._unrestricted(round(size / self.mass), rng)
            kept = np.vstack([kept, draws[self.allowed(draws)]])
        return torch.as_tensor(kept[:size]).to(self.ends).reshape(*sample_shape, -1)

    def log_prob(self, value: Tensor) -> Tensor:
        theta = value.double().numpy(force=True)
        log_prob = sum(part.logpdf(theta[..., k]) for k, part in enumerate(self.marginals))
        log_prob = np.where(self.allowed(theta), log_prob - np.log(self.mass), -np.inf)
        return torch.as_tensor(log_prob).to(self.ends)


class ImagePrior(Prior):
    """Images that `draw(size, rng)` gives as flat rows. It has no density, and no bounds."""

    has_density = False

    def __init__(self, shape: tuple[int, int], draw: Callable[[int, Rng], Array]) -> None:
        self.image_shape, self.dim, self.draw = shape, shape[0] * shape[1], draw
        self.low, self.high = np.full(self.dim, -np.inf), np.full(self.dim, np.inf)
        # As if all pixels were uniform, so that they share one linear scaling.
        examples = draw(1000, stream("prior scale"))
        values = examples.mean() + examples.std() * np.linspace(-BOX, BOX, 100)
        self.transform = self.scaling = ParameterTransform(
            self.low, self.high, np.tile(values[:, None], self.dim)
        )

    def description(self) -> dict[str, Any]:
        return {"family": "Images", "low": [None] * self.dim, "high": [None] * self.dim}

    def sample(self, num_draws: int, rng: Rng) -> Array:
        return self.draw(num_draws, rng)
