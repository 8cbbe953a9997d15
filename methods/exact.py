"""Control: fresh draws from the reference sampler. It shows each metric's noise floor."""

from sbibench.arrays import Array, Rng
from sbibench.method import Infer, Posterior, Problem, method
from sbibench.reference import MIN_CERTIFIED_DRAWS, certified_reference, solve


@method(amortized=True, uses_likelihood=True, control=True, any_set_size=True, saves=True)
def fit(problem: Problem) -> Infer:
    task = problem.task

    def infer(x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        if num_draws >= MIN_CERTIFIED_DRAWS:
            solution, _ = certified_reference(task, x_o, rng, num_draws)
        else:
            solution, _ = solve(task, x_o, num_draws, rng)
        return Posterior(
            solution.draws,
            log_prob=lambda theta: task.log_joint(theta, x_o) - solution.log_evidence,
        )

    return infer
