"""Priors that torch has no distribution for."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sbibench.arrays import Array, Rng, stream
from sbibench.priors import Prior
from sbibench.priors.marginals import Marginals
from sbibench.transforms import BOX, ParameterTransform

__all__ = ["ImagePrior", "Marginals"]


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
        unbounded = [None] * self.dim
        return {"family": "Images", "low": unbounded, "high": unbounded, "restricted": False}

    def sample(self, num_draws: int, rng: Rng) -> Array:
        return self.draw(num_draws, rng)
