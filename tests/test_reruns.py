"""Random edits, interrupts and kills between runs: no score is stale, and no work is done twice."""

import json
import os
import shutil
import signal
import subprocess
import time
from collections import Counter

import pandas as pd
import pytest

from projects import RUN, TINY, run, scores, write
from sbibench.arrays import stream

# Each plug-in notes its work in `calls`, with all that the work really depends on.
HELPER = """
FACTOR = {helper}
def note(*work):
    with open("calls", "a") as calls:
        print(*work, file=calls)
"""
TASK = """
import numpy as np

from sbibench import priors
from sbibench.task import Data, Task
SD = float(np.loadtxt("data/sd.txt"))
class Noisy(Task):
    prior, data = priors.normal([0], [[1]]), Data((1,))
    def simulate(self, theta, rng):
        return rng.normal(theta, SD + {task} / 10)
"""
METHOD = """
import helper
from sbibench.method import Posterior, method
@method(amortized=True, saves={saves})
def fit(problem, *, shift=0):
    x = problem.simulate_from_prior(problem.budget)[1]
    fit = (__name__, {method}, helper.FACTOR, shift, x.std())
    helper.note("train", *fit)
    def infer(x_o, num_draws, rng):
        helper.note("draw", *fit, x_o[0], num_draws)
        centre = x_o / x.var() * helper.FACTOR + shift / 10 + {method}
        return Posterior(rng.normal(centre, 1, (num_draws, 1)))
    return infer
"""
METRIC = """
from sbibench.metric import metric
@metric(ideal=0.0)
def score(draws):
    with open("calls", "a") as calls:
        print("score", __name__, {metric}, draws.sum(), file=calls)
    return abs(draws.mean()) + {metric}
"""
OPTIONS = {
    **{
        name: [1, 2, 3] for name in ("helper", "task", "method", "metric", "data", "shift", "prose")
    },
    "observations": ["1", "2", "1,2", "1,2,3"],
    "metrics": ["first", "second", "first,second", "first,rmse"],
    "seeds": ["0", "0,1"],
}
ENDS = [signal.SIGINT, signal.SIGKILL, None, signal.SIGTERM]
TABLES = ["scores.csv", "runs.csv", "index.html"]


def project(folder, state):
    sources = {
        "helper.py": HELPER.format(**state),
        "tasks/noisy.py": TASK.format(**state),
        "methods/saved.py": METHOD.format(**state, saves=True),
        "methods/unsaved.py": METHOD.format(**state, saves=False),
        **{f"metrics/{name}.py": METRIC.format(**state) for name in ("first", "second")},
    }
    write(folder, {name: f"{text}# {state['prose']}" for name, text in sources.items()})
    config = TINY | {key: state[key] for key in ("observations", "metrics", "seeds")}
    config |= {"tasks": "noisy", "methods": "shifted,unsaved", "num_test_pairs": 10}
    config["variants"] = {"shifted": {"method": "saved", "shift": state["shift"]}}
    write(folder, {"data/sd.txt": str(state["data"]), "grid.yaml": json.dumps(config)})
    return config


def taken_calls(folder):
    (folder / "calls").touch()
    calls = Counter((folder / "calls").read_text().splitlines())
    (folder / "calls").unlink()
    return calls


def stop_a_run(folder, end, num_calls):
    """Once the plug-ins have done that much. Returns whether it was still going."""
    with subprocess.Popen(RUN, cwd=folder, start_new_session=True) as process:
        calls = folder / "calls"
        while process.poll() is None:
            if calls.exists() and calls.read_text().count("\n") >= num_calls:
                os.killpg(process.pid, end)
                break
            time.sleep(0.005)
    return process.returncode != 0


@pytest.mark.parametrize("num_steps", [2, pytest.param(40, marks=pytest.mark.slow)])
def test_scores_always_equal_those_of_a_fresh_folder(num_steps, tmp_path):
    rng, folder, out = stream("reruns", num_steps), tmp_path / "kept", "results/grid"
    state, done = {name: values[0] for name, values in OPTIONS.items()}, set()
    assert run(folder, project(folder, state)).returncode == 0
    done |= set(taken_calls(folder))
    for step in range(num_steps):
        edited = rng.choice(list(OPTIONS), rng.integers(1, 4), replace=False)
        edits = {name: OPTIONS[name][rng.integers(len(OPTIONS[name]))] for name in edited}
        state |= edits if step else {"observations": "1,2"}  # growth alone is rare by chance
        config, calls = project(folder, state), Counter()
        tables = {name: (folder / out / name).read_bytes() for name in TABLES}
        if (end := ENDS[step % len(ENDS)]) and stop_a_run(folder, end, rng.integers(1, 6)):
            assert tables == {name: (folder / out / name).read_bytes() for name in TABLES}
        calls += Counter(set(taken_calls(folder)))
        result = run(folder, config)
        assert result.returncode == 0, result.stderr
        calls += (resumed := taken_calls(folder))
        assert set(resumed.values()) <= {1}

        # A method that saves nothing must train again to serve more data, but only then.
        new = [call for call in calls if call not in done]
        has_new_draws = any(call.startswith("draw sbibench.methods.unsaved") for call in new)
        again = {call for call in done & set(calls) if "train sbibench.methods.unsaved" not in call}
        assert not again, state
        assert has_new_draws or not done & set(calls), state
        done |= set(calls)

        shutil.rmtree(fresh := tmp_path / "fresh", ignore_errors=True)
        assert run(fresh, project(fresh, state)).returncode == 0
        first, second = (scores(each).drop(columns="file") for each in (folder, fresh))
        pd.testing.assert_frame_equal(first, second, check_exact=True)
