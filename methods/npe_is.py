"""NPE corrected by importance sampling (Dax et al. 2023). It uses the true likelihood.

Draws from q get the weights p(θ)·p(x_o | θ)/q(θ | x_o), whose mean estimates the evidence. Where q
is poor, a few draws take all the weight, and the metrics refuse them.
"""

from sbibench.arrays import Array, Rng, log_mean_exp, normalised_weights
from sbibench.errors import InferenceError
from sbibench.method import TRUE_LIKELIHOOD, Infer, Posterior, Problem, method

from . import npe


@method(amortized=True, uses_likelihood=True, any_set_size=True, saves=True)
def fit(problem: Problem, *, oversampling: int = 10, width: int = 64, effort: float = 1.0) -> Infer:
    propose = npe.fit(problem, width=width, effort=effort)

    def infer(x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        q = propose(x_o, oversampling * num_draws, rng)
        assert q.log_prob is not None
        log_joint = problem.prior.log_prob(q.draws) + problem.log_likelihood(q.draws, x_o[None])
        log_weights = log_joint - q.log_prob(q.draws)
        if log_weights.max() == -float("inf"):
            raise InferenceError("No draw of the network has any likelihood.")
        return Posterior(
            q.draws,
            normalised_weights(log_weights),
            log_evidence=log_mean_exp(log_weights),
            evidence_estimator=f"importance sampling; {TRUE_LIKELIHOOD}",
        )

    return infer
