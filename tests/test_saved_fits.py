import json
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import sbibench.api as sb
from projects import enter, write
from sbibench import priors
from sbibench.arrays import stream
from sbibench.errors import InferenceError, InputError
from sbibench.harness import Recipe
from sbibench.harness.saved_fits import RetrainedWarning
from sbibench.io import state, storage
from sbibench.plugins import available
from sbibench.task import Data, Task
from toy_tasks import Autoregression, Distracted, Failing, Picture, Trials

IN_PYTHON = [name for name, plugin in available("method").items() if not plugin.external]
SLOW = ["sbi_nle", "sbi_nre", "sbi_snle", "sbi_snpe"]
CASES = [
    *((name, Failing) for name in IN_PYTHON if name not in SLOW),
    *(pytest.param(name, Failing, marks=pytest.mark.slow) for name in SLOW),
    *(("jana", task) for task in (Trials, Autoregression, Picture, Distracted)),
]


def my_task(noise, generator=None):
    class MyTask(Task):
        prior, data = priors.uniform([0.0], [1.0]), Data((1,))

        def simulate(self, theta, rng):
            return (generator or rng).normal(theta, noise)

    return MyTask()


@pytest.mark.parametrize(("method", "make_task"), CASES)
def test_a_loaded_fit_answers_as_the_original_and_trains_nothing(
    method, make_task, tmp_path, monkeypatch
):
    task, known = make_task(), available("method")[method].settings
    quick = {"effort": 0.02, "width": np.int64(16), "num_rounds": 2}
    fit = sb.fit(method, task, 200, task.x_o, **{k: v for k, v in quick.items() if k in known})
    sb.save(fit, tmp_path / "fit.npz")
    monkeypatch.setattr(Recipe, "train", None)
    loaded = sb.load(tmp_path / "fit.npz", make_task())
    assert loaded.costs["simulations"] == fit.costs["simulations"]
    first, second = (each.posterior(task.x_o, 50, stream("a"), False) for each in (fit, loaded))
    np.testing.assert_allclose(first.draws, second.draws, rtol=1e-4)
    if first.log_prob:
        np.testing.assert_allclose(*(p.log_prob(first.draws) for p in (first, second)), atol=1e-3)


def test_a_fit_of_another_task_is_refused_whatever_its_name(tmp_path):
    sb.save(sb.fit("linear", my_task(0.1), 100), path := tmp_path / "fit.npz")
    assert not sb.load(path, my_task(0.1)).is_retrained
    wider = my_task(0.1)
    wider.prior = priors.uniform([0.0], [1.01])
    for other in (my_task(0.101), wider, Failing()):
        with pytest.raises(InputError, match="another task: MyTask"):
            sb.load(path, other)


def test_a_simulator_that_ignores_its_generator_is_still_recognised(tmp_path, rng):
    sb.save(sb.fit("linear", my_task(0.1, rng), 100), path := tmp_path / "fit.npz")
    assert not sb.load(path, my_task(0.1, rng)).is_retrained


METHOD = """
import numpy as np
from scipy.stats import norm
from sbibench.method import FromState, Posterior, method

def rebuild(mean):
    q = norm(mean, 0.01)
    return lambda x_o, n, rng: Posterior(q.rvs((n, 1), rng))

@method(amortized=True, saves={saves})
def fit(problem):
    mean = problem.simulate_from_prior(problem.budget)[0].mean()
    return {infer}
"""


def test_a_users_method_offers_a_state_or_is_trained_again(tmp_path, monkeypatch):
    variants = {
        "offers": (True, "FromState(rebuild, mean=mean)"),
        "keeps": (False, "rebuild(mean)"),
        "cannot": (True, "rebuild(mean)"),
    }
    files = {f"methods/{k}.py": METHOD.format(saves=s, infer=i) for k, (s, i) in variants.items()}
    write(tmp_path, files)
    enter(tmp_path, monkeypatch)
    task = my_task(0.1)
    fits = {name: sb.fit(name, task, 100) for name in variants}
    with pytest.raises(InputError, match=r"cannot hold scipy.*FromState"):
        sb.save(fits.pop("cannot"), "cannot.npz")
    for name, fit in fits.items():
        sb.save(fit, f"{name}.npz")
    assert not sb.load("offers.npz", task).is_retrained
    write(tmp_path, {"methods/offers.py": files["methods/offers.py"] + "CHANGED = 1"})
    for name, reason in (("keeps", "saves no state"), ("offers", "another version")):
        with pytest.warns(RetrainedWarning, match=reason):
            loaded = sb.load(f"{name}.npz", task)
        np.testing.assert_array_equal(*(sb.sample(f, [0], 9).draws for f in (loaded, fits[name])))


def test_a_method_that_learns_into_a_global_cannot_claim_to_save(tmp_path, monkeypatch):
    code = METHOD.format(saves=True, infer="NET.bias.data.add_(mean) and FromState(rebuild)")
    write(tmp_path, {"methods/leaks.py": f"import torch\nNET = torch.nn.Linear(1, 1){code}"})
    enter(tmp_path, monkeypatch)
    with pytest.raises(InferenceError, match="global variable `NET`"):
        sb.fit("leaks", my_task(0.1), 100)


@pytest.mark.parametrize(
    "node",
    [["named", "os", "getcwd"], ["named", "sbibench.arrays", "json.dumps"], ["code", "print"]],
)
def test_a_file_can_name_only_the_methods_own_code(node, tmp_path):
    sb.save(sb.fit("linear", my_task(0.1), 100), path := tmp_path / "fit.npz")
    record = storage.load(path)
    record.facts["state"]["nodes"][1] = node
    storage.save(path, record)
    with pytest.raises(InputError, match="Its state"):
        sb.load(path, my_task(0.1))


PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=3),
    lambda parts: st.lists(parts) | st.tuples(parts, parts) | st.dictionaries(st.integers(), parts),
    max_leaves=8,
)


@given(PLAIN)
def test_a_state_keeps_its_values_and_what_they_share(value):
    weights = torch.nn.Parameter(torch.ones(2))
    whole = [value, weights, {"again": weights}, np.float32(2), np.array(3), partial(my_task, 1)]
    writer = state.Writer(lambda module: module == __name__, {})
    root, nodes = json.loads(json.dumps([writer.add(whole), writer.nodes]))
    arrays = {name: values[()] for name, values in writer.arrays.items()}
    read = state.Reader(nodes, arrays, writer.is_allowed, {}).get(root)
    assert repr(read) == repr(whole)
    assert read[1] is read[2]["again"]
