"""Newton's method on many points at once, by finite differences at each point's own scale.

A walker carries a frame, whose columns span about one standard deviation of the mode that it is
in. So a mode is climbed and measured alike, however narrow or slanted it is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from sbibench.arrays import Array

# Points (n, k, dim) of the walkers with these indices (n,) → (n, k), −∞ where impossible.
Heights = Callable[[Array, Array], Array]

PROBE_LENGTH = 0.5  # in frames
CLIFF = 30.0  # nats; stands for the drop to an impossible point
FIRST_WIDTH = 1e-4  # too small a frame measures the curvature well, and too large a one does not
MAX_WIDTH = 2.0  # in units of the prior's spread
MAX_RESCALING = 30.0
STEP_SHARES = np.array([0, 1 / 64, 1 / 16, 1 / 4, 1 / 2, 1, 2])


@dataclass(frozen=True)
class Peaks:
    z: Array  # (n, dim)
    frames: Array  # (n, dim, dim)
    heights: Array  # (n,)

    @property
    def log_volumes(self) -> Array:
        return np.linalg.slogdet(self.frames)[1]


@dataclass(frozen=True)
class Survey:
    """The quadratic that fits the surroundings of each walker."""

    heights: Array  # (n,)
    steps: Array  # (n, dim), to its top
    distances: Array  # (n,), the steps' lengths in standard deviations
    frames: Array  # (n, dim, dim)
    surprises: Array  # (n,), the largest factor between the old frame's curvature and this one


def survey(heights: Heights, walkers: Array, z: Array, frames: Array) -> Survey:
    size, dim = z.shape
    axes = frames.transpose(0, 2, 1)
    values = heights(z[:, None] + PROBE_LENGTH * _stencil(dim) @ axes, walkers)
    centre = np.where(np.isfinite(values[:, :1]), values[:, :1], 0)
    rises = np.where(np.isfinite(values), values - centre, -CLIFF).clip(-1e12, 1e12)
    ahead, behind, diagonal = np.split(rises[:, 1:], [dim, 2 * dim], axis=1)
    first, second = np.triu_indices(dim, 1)
    bends = np.empty((size, dim, dim))
    bends[:, first, second] = bends[:, second, first] = (
        ahead[:, first] + ahead[:, second] - diagonal
    )
    bends[:, np.arange(dim), np.arange(dim)] = -(ahead + behind)
    curvatures, directions = np.linalg.eigh(bends / PROBE_LENGTH**2 + axes @ frames / MAX_WIDTH**2)
    # By its size, so that the step also leads uphill where the surface is convex.
    sizes = np.abs(curvatures).clip(MAX_RESCALING**-2, MAX_RESCALING**2)
    # The symmetric root, which does not turn the frame.
    root = directions / np.sqrt(sizes)[:, None] @ directions.transpose(0, 2, 1)
    whitened = root @ ((ahead - behind) / (2 * PROBE_LENGTH))[..., None]
    frames = frames @ root
    frames /= (np.linalg.norm(frames, axis=1, keepdims=True) / MAX_WIDTH).clip(1)
    return Survey(
        values[:, 0],
        (frames @ whitened)[..., 0],
        np.linalg.norm(whitened, axis=(1, 2)),
        frames,
        np.maximum(sizes[:, -1], 1 / curvatures[:, 0].clip(MAX_RESCALING**-2)),
    )


def climb(heights: Heights, starts: Array, max_steps: int) -> Peaks:
    """Each start (n, dim) goes to the top of its mode, or as far as it gets."""
    size, dim = starts.shape
    z, frames = starts.copy(), np.tile(FIRST_WIDTH * np.eye(dim), (size, 1, 1))
    first = heights(starts[:, None], np.arange(size))[:, 0]
    reached, walkers = first.copy(), np.flatnonzero(np.isfinite(first))
    for _ in range(max_steps):
        if not len(walkers):
            break
        found = survey(heights, walkers, z[walkers], frames[walkers])
        steps = found.steps / np.linalg.norm(found.steps, axis=1, keepdims=True).clip(1)
        trials = z[walkers, None] + STEP_SHARES[:, None] * steps[:, None]
        values = heights(trials, walkers)
        z[walkers], frames[walkers] = trials[np.arange(len(trials)), values.argmax(1)], found.frames
        reached[walkers] = values.max(1)
        settled = (reached[walkers] <= found.heights + 0.05) & (found.surprises < 3)
        walkers = walkers[~settled]
    # No quadratic fits a plateau or a kink, so where climbing gained little the start stands.
    if len(rough := walkers[reached[walkers] < first[walkers] + dim]):
        z[rough], frames[rough] = (
            starts[rough],
            _chords(heights, rough, starts[rough], first[rough]),
        )
    return Peaks(z, frames, reached)


def _chords(heights: Heights, walkers: Array, z: Array, levels: Array) -> Array:
    """Frames from how far each axis runs, either way, until it is two nats below the level."""
    size, dim = z.shape
    lengths = MAX_WIDTH / 2.0 ** np.arange(20, 0, -1)
    rays = np.vstack([np.eye(dim), -np.eye(dim)])[:, None] * lengths[:, None]
    values = heights(z[:, None] + rays.reshape(-1, dim), walkers).reshape(size, 2, dim, -1)
    num_high = (values > levels[:, None, None, None] - 2).cumprod(3).sum(3)
    return lengths[(num_high - 1).clip(0)].mean(1)[:, None] * np.eye(dim)


@cache
def _stencil(dim: int) -> Array:
    """The centre, a step each way along each axis, and one along each pair of axes."""
    axes, (first, second) = np.eye(dim), np.triu_indices(dim, 1)
    return np.vstack([np.zeros(dim), axes, -axes, axes[first] + axes[second]])
