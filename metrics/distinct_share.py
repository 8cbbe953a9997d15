"""The share of draws that are distinct. Copies leave the other metrics less to see."""

from sbibench.arrays import Array, distinct_share
from sbibench.metric import metric


@metric(ideal=1.0, ranks=False)
def score(draws: Array) -> float:
    return distinct_share(draws)
