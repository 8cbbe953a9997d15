"""How often each calibration test rejects the reference sampler, on fresh test pairs each time."""

from _shared import show

import numpy as np

from sbibench.arrays import stream
from sbibench.metrics import coverage, sbc, sbc_data, tarp
from sbibench.plugins import load_task
from sbibench.reference import solve

# Two closed forms, then the SMC sampler, which gets fewer and smaller trials since it is slower.
TRIALS = [("gaussian_linear", 400, 200), ("gaussian_mixture", 400, 200), ("bump_hunt", 100, 30)]


def rejections(task, num_pairs, rng):
    theta, x = task.successful_pairs(num_pairs, rng)
    draws = np.stack([solve(task, row, 100, rng)[0].draws for row in x])
    points = np.concatenate([theta[:, None], draws], axis=1)
    log_joint = np.stack([task.log_joint(*pair) for pair in zip(points, x, strict=True)])
    results = (
        sbc.score(theta, draws, rng),
        sbc_data.score(theta, x, draws, task, rng),
        tarp.score(theta, draws, task.prior.sample(10_000, rng), rng),
        coverage.score(log_joint[:, 0], log_joint[:, 1:], rng),
    )
    return [not result.passed for result in results]


rows = []
for name, num_trials, num_pairs in TRIALS:
    task, rng = load_task(name), stream("calibration rate", name)
    rates = np.mean([rejections(task, num_pairs, rng) for _ in range(num_trials)], axis=0)
    rows.append([name, num_trials, num_pairs, *rates, np.sqrt(0.05 * 0.95 / num_trials)])
show(
    rows,
    ["task", "trials", "pairs", "sbc", "sbc_data", "tarp", "coverage", "standard error"],
    ".1%",
)
