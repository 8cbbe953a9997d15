"""A likelihood network with the two factors that it leaves out."""

from dataclasses import replace

from sbibench.arrays import Array, Rng
from sbibench.data.singular_data import why_singular
from sbibench.errors import NotApplicable
from sbibench.method import LogDensity, Posterior, Problem, drop_failed
from sbibench.neural.likelihood import LikelihoodNetwork
from sbibench.neural.trainer import train
from sbibench.neural.validity import fit_log_success

NOISE_EFFORT = 0.2  # the noise columns matter to the evidence alone


class WholeLikelihood:
    """Learns the probability of success and the density of the noise columns.

    It takes all simulations, the failed ones included.
    """

    def __init__(
        self, problem: Problem, signal: LikelihoodNetwork, theta: Array, x: Array, effort: float
    ) -> None:
        self.signal, self.log_success = signal, fit_log_success(problem, theta, x)
        theta, x = drop_failed(theta, x)
        self._why_singular = why_singular(problem.data, theta, x)
        self.fixed_theta, self.noise = theta[:1], None  # so that no noise can depend on θ
        if signal.noise.any():
            theta = self.fixed_theta.repeat(len(x), axis=0)
            self.noise = noise = LikelihoodNetwork(problem, theta, x, signal.width, signal.noise)
            train(problem, noise, noise.loss, noise.encode(theta, x), NOISE_EFFORT * effort)

    def given(self, x_o: Array) -> LogDensity:
        """θ ↦ log l(x_o | θ)."""
        log_signal = self.signal.given(x_o)
        log_noise = self.noise.given(x_o)(self.fixed_theta) if self.noise else 0.0
        return lambda theta: log_signal(theta) + log_noise + self.log_success(theta)

    def why_no_evidence(self, x_o: Array) -> str:
        """The reason if `given(x_o)` cannot be compared with the true likelihood, or ""."""
        of_noise = self.noise.why_no_evidence(x_o) if self.noise else ""
        return self._why_singular or self.signal.why_no_evidence(x_o) or of_noise

    def added_to(self, posterior: Posterior, x_o: Array) -> Posterior:
        """A posterior network's answer, with this likelihood for its evidence."""
        return replace(
            posterior, log_likelihood=self.given(x_o), no_evidence=self.why_no_evidence(x_o)
        )

    def pointwise(self, theta: Array, x: Array) -> Array:
        """(n, dim_theta) and (dim_x,) → (n, points). Only a set of varying size has several."""
        if reason := self.why_no_evidence(x):
            raise NotApplicable(reason)
        if self.signal.data.min_points:
            return self.signal.given(x, pointwise=True)(theta)
        return self.given(x)(theta)[:, None]

    def simulate(self, theta: Array, rng: Rng) -> Array:
        """Surrogate data (n, dim_x), as from simulations that succeed."""
        x, columns = self.signal.simulate(theta, rng), self.signal.noise
        if self.noise:
            noise = self.noise.simulate(self.fixed_theta.repeat(len(x), axis=0), rng)
            x[:, columns] = noise[:, columns]
        return x
