"""Time and peak memory of metrics at their usual size and at ten times that, on one thread."""

from _shared import fitted, isolated, score, show, timed

import numpy as np

from sbibench.arrays import stream


def two_sample(metric, size):
    reference, draws = stream(size).normal(size=(2, size, 10))
    return score(metric, 1.1 * draws, reference)[1]


def sbc_of_nle(num_pairs):
    """Drawing for the test pairs, then the test. Training is not included."""
    (fit, _), rng = fitted("nle", "slcp", 10_000), stream("sbc")
    theta, x = fit.task.successful_pairs(num_pairs, rng)
    draws, seconds = timed(lambda: np.stack([fit.posterior(row, 100, rng).draws for row in x]))
    return seconds + score("sbc", theta, draws)[1]


if __name__ == "__main__":
    rows = [
        [f"`{metric}`, 10 dimensions", f"{size:,} draws each", *isolated(two_sample, metric, size)]
        for metric in ("mmd", "c2st", "wasserstein")
        for size in (10_000, 100_000)
    ]
    for size in (200, 2000):
        rows.append(["`sbc` of `nle` on slcp", f"{size:,} test pairs", *isolated(sbc_of_nle, size)])
    show(rows, ["metric", "size", "seconds", "peak MB"], ["", "", ".1f", ".0f"])
