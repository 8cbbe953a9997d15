"""Time and peak memory of 10⁵ simulations of each task, on one thread."""

from _shared import isolated, show, timed

from sbibench.arrays import stream
from sbibench.plugins import available, load_task


def simulate(name):
    return timed(load_task(name).simulate_from_prior, 100_000, stream(name))[1]


if __name__ == "__main__":
    rows = [[name, *isolated(simulate, name)] for name in available("task")]
    show(rows, ["task", "seconds", "peak MB"], ["", ".2f", ".0f"])
