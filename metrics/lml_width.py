"""Central 95% spread of the log marginal likelihood over posterior draws (Schmitt et al. 2024).

ℓ(θ) = log p(θ) + log l(x | θ) − log q(θ | x) is constant if q and l agree, even if both are wrong.
"""

import numpy as np

from sbibench.arrays import Array
from sbibench.metric import Score, metric


@metric(ideal=0.0, ranks=False)
def score(evidence_terms: Array) -> Score:
    note = f"ℓ = −∞ at {np.isinf(evidence_terms).mean():.1%} of the draws"
    return Score(central_width(evidence_terms), note)


def central_width(terms: Array) -> float:
    finite = terms[np.isfinite(terms)]
    return float(np.ptp(np.quantile(finite, [0.025, 0.975]))) if len(finite) else np.inf
