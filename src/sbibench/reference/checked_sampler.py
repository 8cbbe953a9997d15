"""The sampler as it serves for a ground truth: checked against modes that were found without it."""

from dataclasses import replace

from sbibench.arrays import Array, Rng, array_digest, stream
from sbibench.errors import InferenceError
from sbibench.reference.modes import MAX_MISSING_MASS, Mode, as_proposal, find_modes, missing_mass
from sbibench.reference.scouts import log_joint_unbounded
from sbibench.sampling.smc import LogLikelihood, final_particles
from sbibench.task import Solution, Task

EFFORTS = (1, 3, 9)
WIDE_BREADTH = 6


class CheckedSampler:
    """Samples the posterior of x_o, or that of a `log_likelihood` with much the same modes.

    A short search for modes checks each run. Once a run fails that, the posterior is known to hide
    modes, so a wide search follows and the modes guide all further runs.
    """

    def __init__(self, task: Task, x_o: Array, log_likelihood: LogLikelihood | None = None) -> None:
        self.task, self.x_o = task, x_o
        self.log_likelihood = log_likelihood or task.likelihood_of(x_o)
        self.guided = False
        self._modes: list[Mode] | None = None
        self._search_rng = stream("modes", array_digest(x_o))

    def sample(self, num_draws: int, rng: Rng, num_particles: int | None = None) -> Solution:
        """One run that gives each mode its mass. Retries with more effort, then refuses."""
        for effort in EFFORTS:
            run = self.particles(num_draws, rng, num_particles, effort)
            if not self.guided or (gap := self.missing_mass(run)) <= MAX_MISSING_MASS:
                return replace(run, draws=run.draws[:num_draws])
        raise InferenceError(f"The sampler's draws lack {gap:.1%} of the mass in one mode.")

    def particles(
        self, num_draws: int, rng: Rng, num_particles: int | None, effort: int
    ) -> Solution:
        """As `smc.final_particles`. A guided run is left for the caller to check."""
        arguments = self.log_likelihood, self.task.prior, num_draws, rng, num_particles, effort
        if not self.guided:
            run = final_particles(*arguments)
            if self.missing_mass(run) <= MAX_MISSING_MASS:
                return run
            self.start_guiding()
        return final_particles(*arguments, guide=as_proposal(self.modes))

    def start_guiding(self) -> None:
        if not self.guided:
            self._modes, self.guided = self.modes + self._search(WIDE_BREADTH), True

    def missing_mass(self, solution: Solution) -> float:
        """Guided draws also face a new search, since they cannot lack the modes of their guide."""
        z = self.task.prior.transform.forward(solution.draws)
        modes = self.modes + (self._search(WIDE_BREADTH) if self.guided else [])
        missing = missing_mass(modes, z, solution, self.log_target, self._search_rng)
        if missing > MAX_MISSING_MASS:
            self._modes = modes
        return missing

    def log_target(self, z: Array) -> Array:
        return log_joint_unbounded(self.task.prior, z, lambda theta, _: self.log_likelihood(theta))

    @property
    def modes(self) -> list[Mode]:
        if self._modes is None:
            self._modes = self._search(1)
        return self._modes

    def _search(self, breadth: int) -> list[Mode]:
        return find_modes(self.task, self.x_o, self.log_target, breadth, self._search_rng)
