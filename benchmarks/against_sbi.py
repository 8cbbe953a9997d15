"""Each neural method beside stock sbi, and `c2st` beside sbibm's classifier, on one thread.

Both sides get the same simulations, observations and number of rounds, and `c2st` scores both. An
amortized cell is one training plus ten times the mean cost of sampling and scoring an observation.
The stock cell pays for `c2st_sbibm`, which is timed on the first observation.
"""

import argparse
import sys
from contextlib import redirect_stdout

from _shared import fitted, fresh_observations, score, show, timed

import numpy as np
import pandas as pd
from scipy.stats import gmean

from sbibench.arrays import stream
from sbibench.plugins import find, load_task
from sbibench.reference import certified_reference

TASKS = ["two_moons", "slcp", "bernoulli_glm", "sir"]
METHODS = ["npe", "nle", "nre", "snpe", "snle"]
NUM_ROUNDS = 5


def measure(method, task_name, budget, cases, with_cell):
    sequential = not find("method", method).declared["amortized"]
    cases, settings = (cases[:1], {"num_rounds": NUM_ROUNDS}) if sequential else (cases, {})
    fit, train = fitted(method, task_name, budget, cases[0][0], **settings)
    sampled = [timed(fit.posterior, x_o, 10_000, stream(k)) for k, (x_o, _) in enumerate(cases)]
    pairs = [(p.draws, reference) for (p, _), (_, reference) in zip(sampled, cases, strict=True)]
    c2st, scoring = np.mean([score("c2st", *pair) for pair in pairs], axis=0)
    sample = np.mean([seconds for _, seconds in sampled])
    if sequential:
        return {"run": train + sample, "c2st": c2st}
    if with_cell and method.startswith("sbi_"):
        scoring = score("c2st_sbibm", *pairs[0])[1]
    cell = {"cell": train + 10 * (sample + scoring)} if with_cell else {}
    return {"train": train, "sample": sample, **cell, "c2st": c2st}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=TASKS)
    parser.add_argument("--methods", nargs="+", default=METHODS)
    parser.add_argument("--budgets", nargs="+", type=int, default=[10_000, 1000])
    parser.add_argument("--observations", type=int, default=2)
    arguments = parser.parse_args()
    cases = {
        name: [
            (x_o, certified_reference(load_task(name), x_o, stream("reference"))[0].draws)
            for x_o in fresh_observations(name, arguments.observations)
        ]
        for name in arguments.tasks
    }
    for budget in arguments.budgets:
        for method in arguments.methods:
            ours, stock = {}, {}
            for name in arguments.tasks:
                for side, rival in ((ours, method), (stock, f"sbi_{method}")):
                    with redirect_stdout(sys.stderr):  # sbi reports on its training
                        side[name] = measure(rival, name, budget, cases[name], budget >= 10_000)
                    print(budget, name, rival, side[name], file=sys.stderr)
            ours, stock = pd.DataFrame(ours), pd.DataFrame(stock)
            table = ours.map("{:.3g}".format) + " / " + stock.map("{:.3g}".format)
            table["ratio"] = (stock / ours).drop("c2st").apply(gmean, axis=1).map("{:.1f}×".format)
            show(table.fillna(""), [f"`{method}` / stock at {budget:,}", *table.columns])


if __name__ == "__main__":
    main()
