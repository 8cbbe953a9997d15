"""References for fresh prior-predictive observations and hard ones, against independent oracles.

A reference disagrees if its log evidence is off by more than 0.05, or a posterior mean by more than
0.06 standard deviations, plus four standard errors of the oracle. Those are printed one by one.
"""

import argparse

from _shared import show, timed

import numpy as np
from _oracles import around, of_slcp, on_a_grid

from sbibench.arrays import effective_size, log_mean_exp, normalised_weights, stream
from sbibench.errors import InferenceError
from sbibench.plugins import available, load_task
from sbibench.reference import certified_reference

HARD_PARAMETERS = {
    "two_moons": [[0, 0], [0.02, -0.02], [0.5, -0.5], [1, 1], [-1, 1]],  # x₁ > 0.25; corners
    "gaussian_mixture": [[10, 10], [-10, 9.99]],
    "gaussian_linear_uniform": [[0.999] * 10],
    "slcp": [[0, 1, 0.01, 0.02, 0], [2.99, -2.99, 0.03, 2, 2.9], [1, 1, 1, 1, 2.99]],  # degenerate
    "sir": [[0.08, 0.15], [0.13, 0.125]],  # no epidemic
    "projectile": [[5, 5], [20, 45]],
    "bump_hunt": [[0, 0.5], [200, 1], [200, 0]],
}


def oracle(name, task, x_o, theta, rng):
    if task.prior.dim == 2:
        return on_a_grid(task, x_o, 200 if name == "sir" else 500)
    return (of_slcp if name.startswith("slcp") else around)(task, x_o, theta, rng)


def gaps(name, task, solution, points, log_weights):
    """In the log evidence and in the means, and the oracle's standard error in both."""
    weights, draws = normalised_weights(log_weights), solution.draws
    if name.startswith("slcp"):
        draws, points = (np.where([0, 0, 1, 1, 0], np.abs(a), a) for a in (draws, points))
    error = 0.0 if task.prior.dim == 2 else 1 / np.sqrt(effective_size(weights))
    mean_gap = np.abs((draws.mean(0) - weights @ points) / draws.std(0)).max()
    return solution.log_evidence - log_mean_exp(log_weights), mean_gap, error


def examine(name, count):
    task, rng = load_task(name), stream("fresh references", name)
    theta, x = task.successful_pairs(count, rng)
    if hard := HARD_PARAMETERS.get(name):
        theta = np.vstack([theta, hard])
        x = np.vstack([x, task.checked_simulate(np.array(hard, float), rng)])
    certified, seconds, evidence_gaps, num_disagreeing, num_vague = [], [], [], 0, 0
    for number, (true_theta, x_o) in enumerate(zip(theta, x, strict=True)):
        try:
            (solution, _), time = timed(certified_reference, task, x_o, stream(name, number))
        except InferenceError as refusal:
            print(f"{name} {number} is refused: {refusal}")
            continue
        certified.append(number)
        seconds.append(time)
        evidence, mean, error = gaps(
            name, task, solution, *oracle(name, task, x_o, true_theta, rng)
        )
        evidence_gaps.append(abs(evidence))
        num_vague += error > 0.05
        if abs(evidence) > 0.05 + 4 * error or mean > 0.06 + 4 * error:
            num_disagreeing += 1
            print(f"{name} {number}: evidence {evidence:+.3f}, mean {mean:.3f} sd, ± {error:.3f}")
            points = task.prior.sample(2_000_000, stream("second opinion"))
            second = gaps(name, task, solution, points, task.log_likelihood(points, x_o[None]))
            print(
                "  against prior draws: evidence {:+.3f}, mean {:.3f} sd, ± {:.3f}".format(*second)
            )
    num_fresh = sum(number < count for number in certified)
    return [
        name, f"{num_fresh}/{count}", f"{len(certified) - num_fresh}/{len(x) - count}",
        num_disagreeing, num_vague, np.median(evidence_gaps), np.median(seconds), max(seconds),
    ]  # fmt: skip


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    with_reference = sorted(available("task").keys() - {"covid", "fashion_mnist"})
    parser.add_argument("tasks", nargs="*", default=with_reference)
    parser.add_argument("--count", type=int, default=100)
    arguments = parser.parse_args()
    headers = "fresh", "hard", "disagree", "oracle vague", "median gap", "median (s)", "worst (s)"
    show([examine(name, arguments.count) for name in arguments.tasks], ["task", *headers], ".2g")
