"""Tasks as users write them: torch priors, no description of the data, or only a table."""

import importlib.util
import json

import numpy as np
import pandas as pd
import pytest
import torch
from sbi.utils import BoxUniform
from torch import distributions as d

import sbibench.api as sb
from sbibench import priors
from sbibench.errors import InputError, NotApplicable
from sbibench.task import Data, Task

LOG_UNIFORM = d.TransformedDistribution(d.Uniform(-torch.ones(1), torch.ones(1)), d.ExpTransform())
STORED = """
from sbibench import priors
from sbibench.stored_task import StoredTask

class Stored(StoredTask):
    prior = priors.uniform([0, 10], [1, 20])
    parameter_names = ("a", "B")
"""


@pytest.mark.parametrize(
    ("given", "low", "high"),
    [
        (BoxUniform(torch.zeros(2), torch.tensor([1.0, 3.0])), [0, 0], [1, 3]),
        (d.Beta(2.0, 3.0), [0], [1]),
        (d.Beta(0.5, 0.5), [0], [1]),
        ([priors.uniform([0], [1]), priors.gamma([2], [1])], [0, 0], [1, np.inf]),
        (LOG_UNIFORM, [np.exp(-1)], [np.e]),
        ([d.Gamma(2.0, 1.0), d.Uniform(0.1, 0.7), d.Normal(torch.zeros(2), 1.0)],
         [0, 0.1, -np.inf, -np.inf], [np.inf, 0.7, np.inf, np.inf]),
    ],
)  # fmt: skip
def test_a_torch_prior_and_a_simulator_are_enough(given, low, high):
    class Noisy(Task):
        prior = given

        def simulate(self, theta, rng):
            return rng.normal(theta, 0.1)

    task = Noisy()
    assert (task.prior.low, task.prior.high) == (pytest.approx(low), pytest.approx(high))
    assert task.data == Data((len(low),))
    assert json.loads(json.dumps(task.prior.description(), allow_nan=False))["family"]
    edges = task.prior.transform.inverse(np.outer([-70, 70], np.ones(len(low))))
    assert np.isfinite(task.prior.log_prob(edges)).all()
    theta, x = sb.simulate(task, 1)
    draws = sb.sample(sb.fit("nle", task, 500, effort=0.2), x, 500).draws
    assert draws.mean(0) == pytest.approx(theta[0], abs=0.4)


def test_whole_numbers_are_taken_as_counts():
    assert Data.inferred(np.array([0.0, 3, np.nan])) == Data((1,), "counts")
    assert Data.inferred(np.array([[0.0, 3], [1, 2.5]])) == Data((2,))
    assert Data.inferred(np.array([2e30])) == Data((1,))
    with pytest.raises(InputError, match="holds -1"):
        Data((1,), "counts").check_simulations(np.array([[np.nan], [-1]]))


@pytest.fixture
def stored(tmp_path, monkeypatch):
    (tmp_path / "stored.py").write_text(STORED)
    monkeypatch.syspath_prepend(tmp_path)
    yield lambda: importlib.import_module("stored").Stored()
    importlib.sys.modules.pop("stored")


@pytest.fixture
def table(rng):
    theta = np.sort(rng.uniform([0, 10], [1, 20], (1000, 1, 2)), axis=0)[:, 0]
    theta[:, 1] = rng.permutation(theta[:, 1])
    x = rng.normal(theta, [0.05, 0.5])
    x[::50] = np.nan
    return pd.DataFrame({"x2": x[:, 1], "b": theta[:, 1], "x1": x[:, 0], "A": theta[:, 0]})


@pytest.mark.parametrize("form", ["npz", "csv"])
def test_a_table_stands_in_for_a_simulator(form, stored, table, tmp_path, rng):
    if form == "npz":
        np.savez(tmp_path / "stored.npz", theta=table[["A", "b"]], x=table[["x1", "x2"]])
    else:
        table.to_csv(tmp_path / "stored.csv", sep=";", decimal=",", na_rep="NaN")
    task = stored()
    draws = sb.sample(sb.fit("npe", task, 800, effort=0.2), [0.5, 15]).draws
    assert draws.mean(0) == pytest.approx([0.5, 15], rel=0.03)
    assert draws.std(0) == pytest.approx([0.05, 0.5], rel=0.2)
    training, testing = task.simulate_from_prior(800, rng)[0], task.successful_pairs(150, rng)[0]
    assert not set(training[:, 0]) & set(testing[:, 0])
    with pytest.raises(InputError, match="800 rows for training, not 801"):
        sb.fit("npe", task, 801)
    with pytest.raises(NotApplicable, match="table"):
        sb.fit("snle", task, 200, [0.5, 15], effort=0.05)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.assign(A=table.A**2), "parameter 1 does not follow the prior"),
        (lambda table: table.assign(b=table.b + 1), "outside the prior"),
        (lambda table: table.rename(columns={"A": "alpha"}), "needs a header"),
    ],
)
def test_a_table_that_is_not_from_the_prior_is_refused(spoil, message, stored, table, tmp_path):
    spoil(table).to_csv(tmp_path / "stored.csv", index=False, na_rep="nan")
    with pytest.raises(InputError, match=message):
        stored()
