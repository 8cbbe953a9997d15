"""Points in an observation's posterior modes, found from simulations instead of the prior.

A sampler that starts from the prior meets a mode in proportion to its volume. A simulated pair's θ
is an exact posterior draw for its x, so it lies in a mode in proportion to the mode's mass. Two
searches carry such draws to the observation. One needs a smooth likelihood, the other a simulator
that is smooth for a fixed seed. All points are in the prior's unbounded space.
"""

from collections.abc import Callable

import numpy as np

from sbibench.arrays import Array, Rng, draw_seed, spread, succeeded
from sbibench.errors import NotApplicable
from sbibench.priors import Prior
from sbibench.reference.climbing import climb, survey
from sbibench.task import Task

BATCH_SIZE = 1000  # a table of simulations may have no more
FIRST_STRIDE, MIN_STRIDE = 1e-3, 1e-6  # as shares of the way to the observation
# Beyond these a stride has left its mode: standard deviations, and a factor in the curvature.
MAX_DISTANCE, MAX_SURPRISE = 4.0, 5.0
NUDGE = 0.01  # long enough to see a slope through whole numbers
INVERSION_REACH = 4.0  # a simulator is not asked about parameters that its prior all but excludes


def log_joint_unbounded(
    prior: Prior, z: Array, log_likelihood: Callable[[Array, Array], Array]
) -> Array:
    """(n, dim_theta) → (n,), with −∞ for NaN. The likelihood gets the allowed θ and their mask."""
    theta = prior.transform.inverse(z)
    log_joint = prior.log_prob(theta) - prior.transform.log_det(z)
    if (inside := np.isfinite(log_joint)).any():
        log_joint[inside] += log_likelihood(theta[inside], inside)
    return np.where(log_joint < np.inf, log_joint, -np.inf)


class Scouts:
    """Simulated pairs, with their data arranged like the observation, and the nearest first."""

    def __init__(self, task: Task, x_o: Array, num_batches: int, rng: Rng) -> None:
        self.task, self.x_o, self.rng = task, x_o, rng
        batches = [task.simulate_from_prior(BATCH_SIZE, rng) for _ in range(num_batches)]
        theta, x = (np.concatenate(part) for part in zip(*batches, strict=True))
        if succeeded(x).sum() < BATCH_SIZE / 4:
            theta, x = task.successful_pairs(BATCH_SIZE // 4, rng)
        self.theta, self.x = theta[succeeded(x)], self._arranged(x[succeeded(x)])
        self.scale = spread(self._levelled(self.x[:250]))
        self.whole = (self.x == self.x.round()).all(0) & (x_o == x_o.round())
        by_distance = np.argsort((self._residuals(self.x) ** 2).sum(1))
        self.theta, self.x = self.theta[by_distance], self.x[by_distance]
        self.by_fit = np.argsort(-task.log_likelihood(self.theta, self.x))

    def nearest(self, size: int) -> Array:
        """Indices of pairs near the observation, half of them from among the best fits.

        A narrow mode fits its data best, so this keeps one that few simulations show.
        """
        chosen = np.arange(min(size // 2, len(self.x)))
        for best_share in (1 / 4, 1 / 16, 1 / 64):
            others = np.setdiff1d(self.by_fit[: round(best_share * len(self.x))], chosen)
            chosen = np.append(chosen, others[: size // 6])
        return chosen

    def follow(self, pairs: Array, max_strides: int) -> Array:
        """Keeps each pair's θ on top of its mode while its x moves to the observation.

        Each stride extrapolates the last three tops, and is taken back if it leaves the mode.
        """
        size = len(pairs)
        start, goal = self._levelled(self.x[pairs]), self._levelled(self.x_o)
        x, dither = self.x[pairs], self.rng.uniform(0.01, 0.99, start.shape)

        def heights(points: Array, walkers: Array) -> Array:
            rows = x[walkers].repeat(points.shape[1], axis=0)
            values = log_joint_unbounded(
                self.task.prior,
                np.concatenate(points),
                lambda theta, allowed: self.task.log_likelihood(theta, rows[allowed]),
            )
            return values.reshape(points.shape[:2])

        peaks = climb(heights, self.task.prior.transform.forward(self.theta[pairs]), 8)
        z, frames = peaks.z, peaks.frames
        slope, bend = np.zeros((2, *z.shape))  # divided differences of z
        done, earlier = np.zeros((2, size, 1))  # shares of the way, at the last two tops
        stride, walkers = np.full((size, 1), FIRST_STRIDE), np.arange(size)
        for _ in range(max_strides):
            ahead = np.minimum(done + stride, 1)
            between = start + ahead * (goal - start)
            between = np.exp(between) if self.task.data.values == "positive" else between
            x = np.where(self.whole, np.floor(between + dither), between)
            guess = z + (ahead - done) * (slope + (ahead - earlier) * bend)
            found = survey(heights, walkers, guess[walkers], frames[walkers])
            kept = (found.distances < MAX_DISTANCE) & (found.surprises < MAX_SURPRISE)
            kept &= np.isfinite(found.heights)
            growth = np.sqrt(MAX_DISTANCE / 3 / found.distances.clip(1e-9)).clip(0.6, 4)
            stride[walkers] = (ahead - done)[walkers] * np.where(kept, growth, 0.3)[:, None]

            moved = walkers[kept]
            top = guess[moved] + found.steps[kept]
            new_slope = (top - z[moved]) / (ahead - done)[moved]
            new_bend = (new_slope - slope[moved]) / (ahead - earlier)[moved]
            bend[moved] = np.where(done[moved] > 0, new_bend, 0)
            z[moved], frames[moved], slope[moved] = top, found.frames[kept], new_slope
            earlier[moved], done[moved] = done[moved], ahead[moved]
            walkers = np.flatnonzero((done < 1) & (stride >= MIN_STRIDE))
            if not len(walkers):
                break
        return z

    def invert(self, pairs: Array, max_steps: int, num_seeds: int) -> Array:
        """Moves each θ by Gauss–Newton steps until its simulation, for one seed, is nearest x_o."""
        prior, theta = self.task.prior, self.theta[pairs]
        seed = self._sharpest_seed(theta, num_seeds)

        def residuals(z: Array) -> Array:
            # Every call has all rows, since a row's noise depends on its place in the batch.
            points = prior.transform.inverse(z)
            allowed = prior.contains(points)[:, None]
            x = self._simulate(np.where(allowed, points, theta), seed)
            return np.where(allowed, self._residuals(self._arranged(x)), np.nan)

        z, nudges = prior.transform.forward(theta), NUDGE * np.eye(prior.dim)
        current, reach = residuals(z), np.ones((len(z), 1))
        for _ in range(max_steps):
            slopes = np.stack([residuals(z + nudge) - current for nudge in nudges], axis=1) / NUDGE
            slopes, misses = (np.nan_to_num(part).clip(-1e6, 1e6) for part in (slopes, current))
            normal = slopes @ slopes.transpose(0, 2, 1)
            ridge = 1e-10 * (1 + normal.max((1, 2), keepdims=True)) * np.eye(prior.dim)
            steps = -np.linalg.solve(normal + ridge, slopes @ misses[..., None])[..., 0]
            lengths = np.linalg.norm(steps, axis=1, keepdims=True)
            trial = (z + steps / (lengths / reach).clip(1)).clip(-INVERSION_REACH, INVERSION_REACH)
            tried = residuals(trial)
            before, after = (np.nan_to_num((r**2).sum(1), nan=np.inf) for r in (current, tried))
            better = after < before
            z[better], current[better] = trial[better], tried[better]
            reach = np.where(better[:, None], 1.5 * reach, np.minimum(reach, lengths) / 3)
            if ((after < 0.8 * before) & (after > 1e-12)).mean() < 0.1:
                break
        return z

    def _sharpest_seed(self, theta: Array, num_seeds: int) -> int:
        """The seed in which one θ fits its data most unusually well, as in a rare, narrow mode."""
        seeds = [draw_seed(self.rng) for _ in range(num_seeds)]
        x = np.concatenate([self._simulate(theta, seed) for seed in seeds])
        fits = np.full(len(x), -np.inf)
        if (kept := succeeded(x)).any():
            fits[kept] = self.task.log_likelihood(np.tile(theta, (num_seeds, 1))[kept], x[kept])
        by_seed = fits.reshape(num_seeds, -1)
        gains = np.nan_to_num(by_seed - np.median(by_seed, axis=0), posinf=0)
        return seeds[gains.max(1).argmax()]

    def _simulate(self, theta: Array, seed: int) -> Array:
        try:
            return self.task.checked_simulate(theta, np.random.default_rng(seed))
        except (NotApplicable, ValueError):  # a table, or parameters that the simulator refuses
            return np.full((len(theta), self.task.data.dim), np.nan)

    def _arranged(self, x: Array) -> Array:
        """A set is cut to the observation's size, and its points are put in the same order."""
        data = self.task.data
        if data.structure != "set":
            return x
        observed = self.x_o.reshape(-1, data.point_dim)
        points = x[:, : len(self.x_o)].reshape(len(x), *observed.shape)
        axis = np.linalg.svd(observed - observed.mean(0), full_matrices=False)[2][0]
        order = (points @ axis).argsort(1)[:, (observed @ axis).argsort().argsort()]
        return np.take_along_axis(points, order[..., None], axis=1).reshape(len(x), -1)

    def _levelled(self, x: Array) -> Array:
        return np.log(x) if self.task.data.values == "positive" else x

    def _residuals(self, x: Array) -> Array:
        return (self._levelled(x) - self._levelled(self.x_o)) / self.scale
