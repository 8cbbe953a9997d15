"""Time and memory of a fit and 10,000 draws, from 10⁴ to 10⁵ simulations, on the widest task."""

import sys

from _shared import fitted, fresh_observations, isolated, show, timed

from sbibench.arrays import stream

TASK = "bernoulli_glm_raw"


def seconds(method, budget):
    (x_o,) = fresh_observations(TASK, 1)
    fit, training = fitted(method, TASK, budget, x_o)
    return training + timed(fit.posterior, x_o, 10_000, stream("draws"))[1]


if __name__ == "__main__":
    rows = []
    for method in sys.argv[1:] or ["npe", "nle", "nre", "snpe", "snle"]:
        (small, _), (large, peak) = (isolated(seconds, method, size) for size in (10_000, 100_000))
        rows.append([f"`{method}`", small, large, large / small, peak])
    headers = ["method", "10⁴ (s)", "10⁵ (s)", "growth", "peak MB at 10⁵"]
    show(rows, headers, ["", ".1f", ".0f", ".1f", ".0f"])
