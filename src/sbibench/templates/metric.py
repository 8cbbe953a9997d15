"""Largest error of a posterior mean, in the reference's standard deviations."""

from sbibench.arrays import Array
from sbibench.metric import metric


# A point estimate can win this metric, so it does not rank methods.
@metric(ideal=0.0, ranks=False)
def score(draws: Array, reference: Array) -> float:
    """The arguments' names choose the inputs. These two are (n, dim_theta)."""
    return (abs(draws.mean(0) - reference.mean(0)) / reference.std(0)).max()
