"""The suite's density estimator beside zuko's spline flow, with the same trainer and scaling."""

from _shared import show, timed

import torch
from zuko.flows import NSF

from sbibench.arrays import stream
from sbibench.method import Problem, Simulations
from sbibench.neural.posterior import PosteriorNetwork
from sbibench.neural.trainer import train
from sbibench.plugins import load_task


def compare(name):
    task, rng = load_task(name), stream("estimators", name)
    simulations = Simulations.from_prior(task, 10_000, rng)
    torch.manual_seed(0)
    problem = Problem(task, simulations, rng)
    ours = PosteriorNetwork(problem, simulations.theta, simulations.x, 64)
    flow = NSF(task.prior.dim, task.data.dim, transforms=5, hidden_features=(64, 64))
    data, held_out = (
        ours.encode(simulations.theta, simulations.x),
        ours.encode(*task.successful_pairs(10_000, rng)),
    )
    row = [name]
    for network, loss in [(ours, ours.loss), (flow, lambda z, y: -flow(y).log_prob(z))]:
        seconds = timed(train, problem, network, loss, data)[1]
        row += [loss(*held_out).mean().item(), seconds]
    return row


rows = [compare(name) for name in ("two_moons", "slcp", "bernoulli_glm", "lotka_volterra")]
show(
    rows,
    ["task", "our held-out loss", "(s)", "the flow's", "(s)"],
    ["", ".2f", ".0f", ".2f", ".0f"],
)
