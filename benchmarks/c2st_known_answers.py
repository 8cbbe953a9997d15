"""`c2st` minus the best possible accuracy, on 10,000 draws against a standard normal reference."""

from _shared import score, show

import numpy as np
from scipy.stats import multivariate_normal

from sbibench.arrays import stream

DIMS = (1, 2, 5, 10, 20, 34)


def cases(dim):
    """By name, a mean and a covariance. The differences are small, where classifiers fall short."""
    zero, identity, first = np.zeros(dim), np.eye(dim), np.eye(dim)[0]
    yield "equal", zero, identity
    for size in (0.15, 0.5, 2):
        yield f"shift by {size}", zero + size / np.sqrt(dim), identity
    for factor in (0.97, 1.1):
        yield f"all sds × {factor}", zero, factor**2 * identity
    for factor in (0.5, 1.2):
        yield f"one sd × {factor}", zero, np.diag(1 + (factor**2 - 1) * first)
    if dim > 1:
        neighbours = np.eye(dim, k=1) + np.eye(dim, k=-1)
        pair = neighbours * np.outer(first, 1 - first)
        for correlation in (0.2, 0.9):
            yield f"one correlation {correlation}", zero, identity + correlation * (pair + pair.T)
        for correlation in (0.02, 0.3):
            yield f"all correlations {correlation}", zero, identity + correlation * (1 - identity)
        yield "neighbours correlated 0.1", zero, identity + 0.1 * neighbours


gaps = {}
for dim in DIMS:
    for name, mean, covariance in cases(dim):
        rng = stream(name, dim)
        p, q = multivariate_normal(np.zeros(dim)), multivariate_normal(mean, covariance)
        points = rng.standard_normal((200_000, dim))
        best = 1 - np.exp((q.logpdf(points) - p.logpdf(points)).clip(max=0)).mean() / 2
        value = score("c2st", q.rvs(10_000, rng), rng.standard_normal((10_000, dim)))[0]
        gaps.setdefault(name, dict.fromkeys(DIMS))[dim] = value - best
show([[name, *row.values()] for name, row in gaps.items()], ["dimensions", *DIMS], "+.3f")

reference, draws = stream("edges").random((2, 20_000, 2))
chequered = draws[(4 * draws).astype(int).sum(1) % 2 == 0]
value = score("c2st", chequered, reference)[0]
print(f"A chequerboard against a square, where 0.75 is possible: {value:.3f}")
