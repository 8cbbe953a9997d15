"""The one adapter to the sbi package (Boelts et al. 2025), for the stock baselines.

Trainers and samplers keep sbi's default settings. Failed simulations are dropped, as in
Lueckmann et al. (2021), which biases a likelihood or a ratio.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sbi.inference import DirectPosterior
from torch import Tensor

from sbibench.arrays import Array, Rng
from sbibench.method import FromState, Infer, Posterior, Problem, drop_failed
from sbibench.neural.networks import as_tensor

from ._sbi_prior import SbiPrior

MAX_SAMPLING_SECONDS = 600  # a leaking posterior would otherwise reject draws for ever
NUM_EXAMPLES = 100  # simulations that give a rebuilt network its shapes
Stock = Callable[[], tuple[Any, Any]]  # sbi's class of trainer, and its network's config


def fit_with_sbi(problem: Problem, stock: Stock, num_rounds: int = 1) -> Infer:
    problem.prior.require_density()
    trainer = _trainer(problem, stock)
    first_size, *later_sizes = problem.round_sizes(num_rounds)
    first = [as_tensor(part) for part in drop_failed(*problem.simulate_from_prior(first_size))]
    network = trainer.append_simulations(*first).train()
    for size in later_sizes:
        posterior = trainer.build_posterior()
        theta = _infer(problem, posterior, problem.x_o, size, problem.rng).draws
        proposal = {}
        if isinstance(posterior, DirectPosterior):
            proposal["proposal"] = posterior.set_default_x(as_tensor(problem.x_o))
        pairs = map(as_tensor, drop_failed(theta, problem.simulate(theta)))
        network = trainer.append_simulations(*pairs, **proposal).train()
    examples = [part[:NUM_EXAMPLES].clone() for part in first]
    return FromState(
        partial(_rebuilt, problem, stock), examples=examples, weights=network.state_dict()
    )


def _trainer(problem: Problem, stock: Stock) -> Any:
    (trainer_class, network), device = stock(), problem.device
    prior = SbiPrior(problem.prior, device)
    return trainer_class(prior, network, device=device, tracker=_Silent(), show_progress_bars=False)


def _rebuilt(problem: Problem, stock: Stock, examples: list[Tensor], weights: Any) -> Infer:
    network = stock()[1].build(*examples)
    network.load_state_dict(weights)  # with the scaling of all simulations
    posterior = _trainer(problem, stock).build_posterior(network.to(problem.device).eval())
    return partial(_infer, problem, posterior)


def _infer(problem: Problem, posterior: Any, x_o: Array, num_draws: int, rng: Rng) -> Posterior:
    prior, x = problem.prior, as_tensor(x_o[None]).to(problem.device)
    direct = isinstance(posterior, DirectPosterior)
    limit = {"max_sampling_time": MAX_SAMPLING_SECONDS} if direct else {}
    draws = posterior.sample((num_draws,), x, show_progress_bars=False, **limit)
    # MCMC returns chain after chain, and single precision can round past a bound.
    draws = rng.permutation(draws.double().numpy(force=True)).clip(prior.low, prior.high)
    if not direct:
        return Posterior(draws)

    def log_prob(theta: Array) -> Array:
        values = posterior.log_prob(posterior.prior.rounded_inwards(theta), x).numpy(force=True)
        return np.where(prior.contains(theta), values, -np.inf)

    return Posterior(draws, log_prob=log_prob)


class _Silent:
    """A tracker that keeps sbi from writing `sbi-logs/`."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *args, **kwargs: None
