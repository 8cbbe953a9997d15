"""The one adapter to the sbi package (Boelts et al. 2025), for the stock baselines.

Trainers and samplers keep sbi's default settings. Failed simulations are dropped, as in
Lueckmann et al. (2021), which biases a likelihood or a ratio.
"""

from typing import Any

import numpy as np
from sbi.inference import NPE

from sbibench.arrays import Array, Rng
from sbibench.method import Infer, Posterior, Problem, drop_failed
from sbibench.neural.networks import as_tensor

from ._sbi_prior import SbiPrior

MAX_SAMPLING_SECONDS = 600  # a leaking posterior would otherwise reject draws for ever


def fit_with_sbi(problem: Problem, trainer_class: Any, network: Any, num_rounds: int = 1) -> Infer:
    prior, device = problem.prior, problem.device
    prior.require_density()
    adapted = SbiPrior(prior, device)
    trainer = trainer_class(
        adapted,
        network,
        device=device,
        tracker=_Silent(),
        show_progress_bars=False,
    )
    direct = trainer_class is NPE

    def train(theta: Array, x: Array, **proposal: Any) -> Any:
        trainer.append_simulations(*map(as_tensor, drop_failed(theta, x)), **proposal).train()
        return trainer.build_posterior()

    def infer(x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        x = as_tensor(x_o[None]).to(device)
        limit = {"max_sampling_time": MAX_SAMPLING_SECONDS} if direct else {}
        draws = posterior.sample((num_draws,), x, show_progress_bars=False, **limit)
        # MCMC returns chain after chain, and single precision can round past a bound.
        draws = rng.permutation(draws.double().numpy(force=True)).clip(prior.low, prior.high)
        if not direct:
            return Posterior(draws)

        def log_prob(theta: Array) -> Array:
            values = posterior.log_prob(adapted.rounded_inwards(theta), x).numpy(force=True)
            return np.where(prior.contains(theta), values, -np.inf)

        return Posterior(draws, log_prob=log_prob)

    first_size, *later_sizes = problem.round_sizes(num_rounds)
    posterior = train(*problem.simulate_from_prior(first_size))
    for size in later_sizes:
        theta = infer(problem.x_o, size, problem.rng).draws
        proposal = {"proposal": posterior.set_default_x(as_tensor(problem.x_o))} if direct else {}
        posterior = train(theta, problem.simulate(theta), **proposal)
    return infer


class _Silent:
    """A tracker that keeps sbi from writing `sbi-logs/`."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *args, **kwargs: None
