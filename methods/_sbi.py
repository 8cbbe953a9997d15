"""The one adapter to the sbi package (Boelts et al. 2025), for the stock baselines.

Trainers and samplers keep sbi's default settings. Failed simulations are dropped, as in
Lueckmann et al. (2021), which biases a likelihood or a ratio.
"""

import copy
from typing import Any

import torch
from sbi.inference import NPE
from torch.distributions import Distribution

from sbibench.arrays import Array, Rng
from sbibench.method import Infer, Posterior, Problem, drop_failed
from sbibench.neural.networks import as_tensor

MAX_SAMPLING_SECONDS = 600  # a leaking posterior would otherwise reject draws for ever


def fit_with_sbi(problem: Problem, trainer_class: Any, network: Any, num_rounds: int = 1) -> Infer:
    prior, device = problem.prior, problem.device
    prior.require_density()
    trainer = trainer_class(
        _single_precision(prior.distribution, device),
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
        return Posterior(
            draws,
            log_prob=lambda theta: posterior.log_prob(as_tensor(theta).to(x), x).numpy(force=True),
        )

    first_size, *later_sizes = problem.round_sizes(num_rounds)
    posterior = train(*problem.simulate_from_prior(first_size))
    for size in later_sizes:
        theta = infer(problem.x_o, size, problem.rng).draws
        proposal = {"proposal": posterior.set_default_x(as_tensor(problem.x_o))} if direct else {}
        posterior = train(theta, problem.simulate(theta), **proposal)
    return infer


def _single_precision(value: Any, device: str) -> Any:
    """sbi refuses priors of doubles."""
    if isinstance(value, torch.Tensor):
        return value.to(device, torch.float32)
    if isinstance(value, list):
        return [_single_precision(part, device) for part in value]
    if isinstance(value, Distribution):
        value = copy.copy(value)
        vars(value).update(
            {name: _single_precision(part, device) for name, part in vars(value).items()}
        )
    return value


class _Silent:
    """A tracker that keeps sbi from writing `sbi-logs/`."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *args, **kwargs: None
