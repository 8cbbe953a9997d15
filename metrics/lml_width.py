"""Central 95% spread of the log marginal likelihood over posterior draws (Schmitt et al. 2024).

ℓ(θ) = log p(θ) + log l(x | θ) − log q(θ | x) is constant if q and l agree, even if both are wrong.
"""

import numpy as np

from sbibench.arrays import Array
from sbibench.metric import Score, metric


@metric(ideal=0.0, ranks=False)
def score(evidence_terms: Array) -> Score:
    finite = np.isfinite(evidence_terms)
    width = np.ptp(np.quantile(evidence_terms[finite], [0.025, 0.975])) if finite.any() else np.inf
    return Score(float(width), f"ℓ = −∞ at {1 - finite.mean():.1%} of the draws")
