"""Networks for the likelihood l(x | θ), in the measure of the true one."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from sbibench.arrays import Array, Rng
from sbibench.data.measure import measures_of
from sbibench.errors import NotApplicable
from sbibench.method import LogDensity, Problem
from sbibench.neural.density import FAR, ConditionalDensity
from sbibench.neural.history import History
from sbibench.neural.image import ImageDensity
from sbibench.neural.mixed_transform import MixedTransform
from sbibench.neural.networks import ROWS_PER_BLOCK, as_tensor, evaluate, random_subset
from sbibench.neural.screening import informative_columns
from sbibench.transforms import DataTransform

MAX_START_ROWS = 50_000  # of a series' linear start


class LikelihoodNetwork(nn.Module):
    """A density for continuous values and a mass for discrete ones; a product over a set's points.

    Built from successful simulations, which fix its scaling. It models the `columns` of a point,
    by default those that are not noise. z is the transformed θ, and y the transformed data.
    """

    # A step of training scores a random subset of this many points, which leaves it unbiased.
    num_trained_points = 32

    def __init__(
        self, problem: Problem, theta: Array, x: Array, width: int, columns: Array | None = None
    ) -> None:
        super().__init__()
        self.prior, self.data, self.width = problem.prior, problem.data, width
        points = x.reshape(-1, self.data.point_dim)
        # A density on a constant would grow without end, and says nothing about θ.
        self.modelled = self.data.discrete | (np.ptp(points, axis=0) > 0)
        columns = informative_columns(problem, theta, x) if columns is None else columns
        self.noise, self.modelled = self.modelled & ~columns, self.modelled & columns
        self.first_point, points = points[0], points[:, self.modelled]
        # Where the task rules out a learned evidence, no measure is the right one.
        self.measures = measures_of(points, self.data.discrete) if problem.has_measure else None
        self.transform = self._transform(points)
        self.has_cells = self.data.discrete or isinstance(self.transform, MixedTransform)
        y = self.transform.forward(points).reshape(len(x), -1, points.shape[1])
        self._build(self.prior.scaling.forward(theta), y)

    def _transform(self, points: Array) -> DataTransform | MixedTransform:
        if self.measures:
            return MixedTransform(self.measures, points, self.data.values)
        return DataTransform.fit(self.data.values, points, points.shape[1])

    def why_no_evidence(self, x_o: Array) -> str:
        """The reason if `given(x_o)` is not in the measure of the true likelihood, or ""."""
        points = x_o.reshape(-1, self.data.point_dim)
        constant = ~(self.modelled | self.noise)
        # Measured data may have been written with fewer digits.
        is_known = np.allclose(points[:, constant], self.first_point[constant], atol=0) and all(
            measure.holds(values).all()
            for measure, values in zip(self.measures or [], points.T[self.modelled], strict=False)
        )
        return "" if is_known else "the data has a value of a kind that no simulation has"

    def _build(self, z: Array, y: Array) -> None:
        self.density = self._density(y.reshape(-1, y.shape[2]), z.repeat(y.shape[1], axis=0))

    def _density(self, y: Array, context: Array) -> ConditionalDensity:
        # The errors of many points add up, so each needs a finer fit.
        most = 16 if self.data.num_points > self.num_trained_points and y.shape[1] == 1 else 8
        num_components = int(np.clip(80 // y.shape[1], 2, most))
        num_components = 1 if self.data.values == "binary" else num_components
        density = ConditionalDensity(y.shape[1], context.shape[1], self.width, num_components)
        density.start_linear(y, context)
        return density

    def _points(self, x: Array) -> Array:
        return x.reshape(len(x), -1, self.data.point_dim)[..., self.modelled]

    def encode(self, theta: Array, x: Array) -> tuple[Tensor, Tensor]:
        """z (n, dim_theta), and the cells of x: see `_cells`."""
        return as_tensor(self.prior.scaling.forward(theta)), self._cells(x)

    def _cells(self, x: Array) -> Tensor:
        """(n, 1, points, dim) of transformed data y; if `has_cells`, (n, 3, …) with margins."""
        points = self._points(x)
        y = self.transform.forward(points)
        if not self.has_cells:
            return as_tensor(y[:, None])
        low, high = self.transform.cell(points)
        return as_tensor(np.stack([y, (y - low).clip(max=FAR), (high - y).clip(max=FAR)], axis=1))

    def _context(self, z: Tensor, y: Tensor, points: Tensor | slice) -> Tensor:
        return z[:, None]

    def log_terms(self, z: Tensor, cells: Tensor, points: Tensor | slice = slice(None)) -> Tensor:
        """Shape (n, points), without the Jacobian of the data's transform."""
        context, cells = self._context(z, cells[:, 0], points), cells[:, :, points]
        if self.has_cells:
            return self.density.log_mass(cells[:, 0], cells[:, 1], cells[:, 2], context)
        return self.density.log_prob(cells[:, 0], context)

    def log_prob(self, z: Tensor, cells: Tensor) -> Tensor:
        return self.log_terms(z, cells).sum(1)

    def loss(self, z: Tensor, cells: Tensor) -> Tensor:
        if (size := self.data.num_points) <= self.num_trained_points:
            return -self.log_prob(z, cells)
        points = random_subset(size, self.num_trained_points, z.device)
        return -size * self.log_terms(z, cells, points).mean(1)

    def given(self, x_o: Array, pointwise: bool = False) -> LogDensity:
        """θ ↦ the log density of x_o's modelled columns, given success, in the task's units."""
        points = self._points(x_o[None])[0]
        is_mass = self.data.discrete and not self.measures
        log_det = np.zeros(1) if is_mass else self.transform.log_det(points)
        log_det = log_det if pointwise else log_det.sum()
        at_x_o = partial(
            self.log_terms if pointwise else self.log_prob, cells=self._cells(x_o[None])
        )
        # Points of one value share their network's output, so they need less room.
        size = max(1, ROWS_PER_BLOCK * (8 if points.shape[1] == 1 else 1) // len(points))
        return lambda theta: evaluate(at_x_o, self.prior.scaling.forward(theta), size) + log_det

    @torch.no_grad()
    def simulate(self, theta: Array, rng: Rng) -> Array:
        """(n, dim_theta) → (n, dim_x). Columns that it does not model are constant."""
        z = as_tensor(self.prior.scaling.forward(theta))
        shape = self.data.num_points, self.modelled.sum()
        y = [
            self._sample(block, torch.as_tensor(rng.random((2, len(block), *shape))))
            for block in z.split(ROWS_PER_BLOCK // 4)
        ]
        x = np.tile(self.first_point, (len(theta), self.data.num_points, 1))
        x[..., self.modelled] = self.transform.inverse(torch.cat(y).double().numpy())
        return x.reshape(len(theta), -1)

    def _sample(self, z: Tensor, uniform: Tensor) -> Tensor:
        return self._draw(z[:, None], uniform)

    def _draw(self, context: Tensor, uniform: Tensor) -> Tensor:
        def snap(y: Tensor) -> Tensor:
            return as_tensor(self.transform.forward(self.transform.inverse(y.double().numpy())))

        return self.density.sample(context, uniform, snap if self.has_cells else None)


class SeriesLikelihood(LikelihoodNetwork):
    """Π_t l(y_t | y_<t, θ), with one density for all steps and a recurrent network for the past."""

    num_trained_points = 8

    def _build(self, z: Array, y: Array) -> None:
        z, y = (part[: max(1, MAX_START_ROWS // y.shape[1])] for part in (z, y))
        self.history = History(z.shape[1], y.shape[1], y.shape[2], self.width)
        with torch.no_grad():
            context = self._context(as_tensor(z), as_tensor(y), slice(None)).double().numpy()
        self.density = self._density(*(part.reshape(-1, part.shape[2]) for part in (y, context)))

    def _context(self, z: Tensor, y: Tensor, points: Tensor | slice) -> Tensor:
        return self.history(z, y.expand(len(z), -1, -1), points)

    def _sample(self, z: Tensor, uniform: Tensor) -> Tensor:
        return self.history.unroll(
            z, lambda step, context: self._draw(context, uniform[:, :, step])
        )


class ImageLikelihood(LikelihoodNetwork):
    def _transform(self, points: Array) -> DataTransform:
        """`DataTransform.of` says why an image is not squashed."""
        return DataTransform.fit(self.data.values, points, 1, may_squash=False)

    def why_no_evidence(self, x_o: Array) -> str:
        if self.measures:
            return "the pixels are rounded or clipped, and the network for images has no masses"
        return ""

    def _build(self, z: Array, y: Array) -> None:
        if self.data.discrete:
            raise NotApplicable("the likelihood network for images needs continuous values")
        self.image = ImageDensity(self.data.shape, y[..., 0], z, self.width)

    def log_terms(self, z: Tensor, cells: Tensor, points: Tensor | slice = slice(None)) -> Tensor:
        return self.image.log_prob(cells.flatten(1), z)[:, None]

    def loss(self, z: Tensor, cells: Tensor) -> Tensor:
        return -self.log_prob(z, cells)

    def _sample(self, z: Tensor, uniform: Tensor) -> Tensor:
        return self.image.sample(z, uniform[..., 0])[..., None]


def likelihood_network(problem: Problem, theta: Array, x: Array, width: int) -> LikelihoodNetwork:
    kinds = {"series": SeriesLikelihood, "image": ImageLikelihood}
    return kinds.get(problem.data.structure, LikelihoodNetwork)(problem, theta, x, width)
