"""A posterior's modes and their masses, found without the sampler, so as to check and guide it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from sbibench.arrays import Array, Rng, effective_size, log_mean_exp, normalised_weights
from sbibench.reference.climbing import Peaks, climb
from sbibench.reference.scouts import Scouts
from sbibench.sampling.mixture import Mixture
from sbibench.task import Solution, Task

LogDensity = Callable[[Array], Array]  # (n, dim_theta) in unbounded space → (n,)

NUM_WALKERS = 30  # for each way of searching
MAX_MODES = 16
NEGLIGIBLE = 15.0  # nats below the heaviest mode, by Laplace's approximation
NUM_WEIGHING_DRAWS = 400
CORE_SHARE = 0.8  # of a Gaussian mode's mass
GOOD_EFFICIENCY = 0.1
MAX_MISSING_MASS, STANDARD_ERRORS = 0.005, 4.0


@dataclass(frozen=True)
class Mode:
    """An ellipsoid in the prior's unbounded space, and the joint density's integral over it."""

    centre: Array  # (dim,)
    frame: Array  # (dim, dim), a root of the covariance
    log_mass: float = -np.inf
    relative_se: float = 0.0
    fits_well: bool = False  # whether the density around it is about as Gaussian as this says

    def distances(self, z: Array) -> Array:
        return np.linalg.norm((z - self.centre) @ np.linalg.inv(self.frame).T, axis=1)

    def holds(self, z: Array, share: float = CORE_SHARE) -> Array:
        return self.distances(z) ** 2 <= chdtri(len(self.centre), 1 - share)

    def resembles(self, other: "Mode") -> bool:
        if not self.holds(other.centre[None], share=0.3)[0]:
            return False
        stretches = np.linalg.svdvals(np.linalg.solve(self.frame, other.frame))
        return bool(stretches[0] < 2 and stretches[-1] > 1 / 2)


def find_modes(task: Task, x_o: Array, target: LogDensity, breadth: int, rng: Rng) -> list[Mode]:
    """Climbs `target` from prior draws and from the scouts' points. `breadth` multiplies them."""
    prior = task.prior
    # Fewer in many dimensions, where each step costs a walker dim²/2 likelihoods.
    size = breadth * int(np.clip(3000 // prior.dim**2, 6, NUM_WALKERS))
    patience = 1 if breadth == 1 else 3

    def heights(points: Array, walkers: Array) -> Array:
        return target(np.concatenate(points)).reshape(points.shape[:2])

    with np.errstate(all="ignore"):
        scouts = Scouts(task, x_o, 2 * breadth, rng)
        starts = [prior.transform.forward(prior.sample(size // 2, rng))]
        with suppress(ValueError):  # a likelihood may refuse what lies between two data sets
            starts.append(scouts.follow(scouts.nearest(size), 40 * patience))
        # Inverting is cheaper than climbing, so only the highest ends and a sample of all go on.
        ends = scouts.invert(scouts.nearest(3 * size), 8 * patience, num_seeds=16)
        highest = np.argsort(-target(ends))[: size // 2]
        starts.append(ends[np.union1d(highest, np.arange(0, len(ends), 5))])
        peaks = climb(heights, np.concatenate(starts), 12 * patience)
        return _modes_at(peaks, target, MAX_MODES * breadth, 4 * patience, rng)


def missing_mass(
    modes: list[Mode], z: Array, solution: Solution, target: LogDensity, rng: Rng
) -> float:
    """How far a mode's share of the draws z falls short of its mass, beyond chance.

    An excess is no fault of its own: it may be a spike that the mode's few points have missed.
    """

    def shortfall(mode: Mode) -> float:
        mass = np.exp(min(mode.log_mass - solution.log_evidence, 100))
        share = mode.holds(z).mean()
        relative_se = np.hypot(mode.relative_se, solution.log_evidence_se)
        # Relative to the share, so that no rough estimate excuses a mode without draws.
        error = np.sqrt((share * relative_se) ** 2 + share * (1 - share) / len(z))
        return float(np.clip(mass - share - STANDARD_ERRORS * error, 0, 1))

    largest = 0.0
    for mode in modes:
        if (missing := shortfall(mode)) > MAX_MISSING_MASS:  # or one heavy weight says so
            missing = shortfall(_weighed(mode, target, 20 * NUM_WEIGHING_DRAWS, rng)[0])
        if (largest := max(largest, missing)) > MAX_MISSING_MASS:
            break
    return largest


def as_proposal(modes: list[Mode]) -> Mixture:
    masses = normalised_weights(np.array([mode.log_mass for mode in modes]))
    kept: list[int] = []
    for index in np.argsort(-masses)[: (masses > 1e-5).sum()]:
        if not any(modes[other].resembles(modes[index]) for other in kept):
            kept.append(index)
    # By the root, since a mode that is not Gaussian has more mass than its core shows.
    weights = np.sqrt(masses[kept])
    return _student([modes[k] for k in kept], weights / weights.sum())


def _student(modes: list[Mode], weights: Array) -> Mixture:
    centres, dim = np.stack([mode.centre for mode in modes]), len(modes[0].centre)
    cholesky = np.stack([_cholesky(mode.frame.T) for mode in modes])
    return Mixture(centres[0], np.ones(dim), weights, centres - centres[0], cholesky, 2.0 + dim)


def _cholesky(spans: Array) -> Array:
    """The factor of spansᵀ·spans, without squaring the condition number."""
    upper = np.linalg.qr(spans).R
    return upper.T * np.sign(upper.diagonal())


def _modes_at(
    peaks: Peaks, target: LogDensity, max_modes: int, max_fits: int, rng: Rng
) -> list[Mode]:
    """From the highest peak down, leaving out the light ones and those that repeat a higher one."""
    log_masses = peaks.heights + peaks.log_volumes
    left = log_masses > log_masses.max(initial=-np.inf) - NEGLIGIBLE
    inverses, modes = np.linalg.pinv(peaks.frames), []
    for _ in range(max_modes):
        if not left.any():
            break
        highest = np.where(left, peaks.heights, -np.inf).argmax()
        peak = Mode(peaks.z[highest], peaks.frames[highest])
        fits = _fits(peak, target, max_fits, rng)
        # The first too, since the last may have grown into a broad mode around a narrow one.
        modes += fits[:1] + fits[1:][-1:]
        from_others = np.linalg.norm(inverses @ (peak.centre - peaks.z)[..., None], axis=(1, 2))
        left &= np.maximum(peak.distances(peaks.z), from_others) > 2
        if fits and fits[-1].fits_well:
            left &= ~fits[-1].holds(peaks.z, share=0.99)
    return modes


def _fits(mode: Mode, target: LogDensity, max_fits: int, rng: Rng) -> list[Mode]:
    """Weighs the mode, and refits it to the weighted points until it fits well."""
    fits = []
    for _ in range(max_fits):
        mode, z, log_weights = _weighed(mode, target, NUM_WEIGHING_DRAWS, rng)
        if mode.log_mass == -np.inf:
            mode = replace(mode, frame=mode.frame / 3)
            continue
        fits.append(mode)
        if mode.fits_well:
            break
        # Capped, and with some of the old frame, since a few heavy points span no volume.
        weights = normalised_weights(log_weights)
        weights = weights.clip(max=np.sort(weights[weights > 0])[-3 * z.shape[1] :][0])
        weights /= weights.sum()
        centre = weights @ z
        spans = np.vstack([np.sqrt(weights)[:, None] * (z - centre), 0.2 * mode.frame.T])
        mode = Mode(centre, _cholesky(spans))
    return fits


def _weighed(mode: Mode, target: LogDensity, size: int, rng: Rng) -> tuple[Mode, Array, Array]:
    """The mode with its mass by importance sampling, and that sample's points and log weights."""
    proposal = _student([mode], np.ones(1))
    z = proposal.sample(size, rng)
    log_weights = target(z) - proposal.log_prob(z)
    core = np.where(mode.holds(z), log_weights, -np.inf)
    if not np.isfinite(core).any():
        return Mode(mode.centre, mode.frame), z, log_weights
    relative_se = float(normalised_weights(core).std() * np.sqrt(size))
    fits_well = effective_size(normalised_weights(log_weights)) > GOOD_EFFICIENCY * size
    return Mode(mode.centre, mode.frame, log_mean_exp(core), relative_se, fits_well), z, log_weights
