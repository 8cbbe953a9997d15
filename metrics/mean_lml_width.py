"""`lml_width`, averaged over the test pairs. Schmitt et al. (2024) take 1,000 draws for each."""

import numpy as np

from sbibench.arrays import Array
from sbibench.metric import Score, metric

from .lml_width import central_width


@metric(ideal=0.0, ranks=False, over_test_pairs=True)
def score(test_evidence_terms: Array) -> Score:
    width = np.mean([central_width(terms) for terms in test_evidence_terms])
    return Score(float(width), f"ℓ = −∞ at {np.isinf(test_evidence_terms).mean():.1%} of the draws")
