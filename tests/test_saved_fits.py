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


def my_task(noise, generator=None, lapse=0):
    class MyTask(Task):
        prior, data = priors.uniform([0.0], [1.0]), Data((1,))

        def simulate(self, theta, rng):
            x = (generator or rng).normal(theta, noise)
            return np.where(rng.random(x.shape) < lapse, 5, x)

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
    sb.save(sb.fit("linear", my_task(0.1), 1000), path := tmp_path / "fit.npz")
    assert not sb.load(path, my_task(0.1)).is_retrained
    wider = my_task(0.1)
    wider.prior = priors.uniform([0.0], [1.01])
    for other in (my_task(0.101), my_task(0.1, lapse=0.01), wider, Failing()):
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


ORDINARY = """
import sys
from dataclasses import dataclass
import numpy as np, torch
sys.path.append("lib")
import scale_{name} as scale
from sbibench import priors
from sbibench.method import Posterior, method
NET = torch.nn.Linear(1, 1)

@dataclass(slots=True)
class Slots:
    mean: object

class Plain: ...

@method(amortized=True, saves=True)
def fit(problem):
    held = {held}
    @torch.no_grad()
    def infer(x_o, n, rng):
        return Posterior(rng.uniform(0, scale.K * float({used}), (n, 1)))
    return infer
"""


@pytest.fixture
def ordinary(tmp_path, monkeypatch):
    def make(held, used="0.5"):
        name = f"m{abs(hash(tmp_path))}"
        code = ORDINARY.format(name=name, held=held, used=used)
        write(tmp_path, {f"methods/{name}.py": code, f"lib/scale_{name}.py": "K = 1"})
        enter(tmp_path, monkeypatch)
        monkeypatch.syspath_prepend(tmp_path / "lib")
        sb.save(fit := sb.fit(name, my_task(0.1), 100), "fit.npz")
        return fit, sb.load("fit.npz", my_task(0.1))

    return make


@pytest.mark.parametrize(
    ("held", "used"),
    [
        ("Slots(0.3)", "held.mean"),
        ("torch.nn.TransformerEncoderLayer(2, 1).eval()", "held(torch.ones(1, 2)).sigmoid()[0, 0]"),
    ],
)
def test_ordinary_code_is_saved_until_a_module_of_its_own_changes(held, used, ordinary, tmp_path):
    fit, loaded = ordinary(held, used)
    assert not loaded.is_retrained
    np.testing.assert_array_equal(*(sb.sample(each, [0], 9).draws for each in (fit, loaded)))
    next((tmp_path / "lib").glob("*.py")).write_text("K = 0.5")
    with pytest.warns(RetrainedWarning):
        sb.load("fit.npz", my_task(0.1))


@pytest.mark.parametrize(
    ("held", "used", "message"),
    [
        ("NET.bias.data.add_(1)", "0.5", "global variable `.*NET`"),
        ("setattr(Plain, 'mean', 0.5)", "Plain.mean", "global variable `Plain.mean`"),
        ("np.ma.array([0.5, 9], mask=[0, 1])", "held.mean()", "cannot hold numpy.ma"),
        ("priors.uniform([0], [0.1])", "held.high[0]", "cannot hold torch.distributions"),
    ],
)
def test_what_would_load_as_something_else_is_refused(held, used, message, ordinary):
    with pytest.raises((InferenceError, InputError), match=message):
        ordinary(held, used)


def test_a_saved_fit_cannot_spend_its_budget_anew(ordinary):
    loaded = ordinary("0", "problem.simulate_from_prior(1)[0][0, 0]")[1]
    with pytest.raises(InferenceError, match="must simulate in `fit`"):
        sb.sample(loaded, [0], 9)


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
