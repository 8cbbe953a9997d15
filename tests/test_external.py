"""The file contract, with programs that import nothing of this package."""

import sys
import tempfile
from functools import partial

import numpy as np
import pytest

from projects import write
from sbibench.arrays import stream
from sbibench.errors import InferenceError, InputError
from sbibench.harness import pose_problem, run_fit
from sbibench.method import Simulations
from sbibench.plugins import find
from sbibench.plugins.external import Question, fit_external
from toy_tasks import Conjugate

START = """
import json, os, sys
import numpy as np
problem = json.load(open("problem.json"))
read = lambda name: np.loadtxt(name, delimiter=",", ndmin=2)
write = lambda name, values: np.savetxt(name, values, delimiter=",")
rng = np.random.default_rng([problem["seed"], problem["round"]])
"""
# A linear-Gaussian likelihood from two rounds, times the prior that problem.json describes.
SEQUENTIAL = """
if problem["round"] == 0:
    sys.exit(write("request_prior.csv", [problem["budget"] // 2]))
theta, x, x_o = read("theta.csv"), read("x.csv"), read("observations.csv")[0]
mean = np.array(problem["prior"]["loc"])
precision = 1 / np.diag(problem["prior"]["covariance_matrix"])
for j in range(2):
    slope, intercept = np.polyfit(theta[:, j], x[:, j], 1)
    gain = slope / np.var(x[:, j] - slope * theta[:, j])
    mean[j] = (precision[j] * mean[j] + gain * (x_o[j] - intercept)) / (precision[j] + gain * slope)
    precision[j] += gain * slope
if problem["stage"] == "log_prob":
    terms = np.log(precision / (2 * np.pi)) - precision * (read("points/1.csv") - mean) ** 2
    write("log_prob/1.csv", terms.sum(1) / 2)
elif left := problem["budget"] - problem["simulations"]:
    write("request.csv", rng.normal(mean, precision**-0.5, (left, 2)))
else:
    write("draws/1.csv", rng.normal(mean, precision**-0.5, (problem["num_draws"][0], 2)))
"""


@pytest.fixture
def answer(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def answer(program, declaration="amortized=False"):
        write(
            tmp_path,
            {
                "methods/other.smk": f"fit = external_method(\n{declaration})",
                "fit.py": START + program,
            },
        )
        task, plugin = Conjugate(), find("method", "other")
        points = rng.normal(task.posterior_mean, task.posterior_sd, (50, 2))
        problem = pose_problem(
            plugin, task, Simulations.from_prior(task, 4000, rng), rng, task.x_o, {}
        )
        command = [sys.executable, str(tmp_path / "fit.py")]
        fit = partial(fit_external, plugin, command, [Question(task.x_o, points, 2000, ("a",))])
        fitted = run_fit(task, problem, fit, rng, {})
        return fitted.for_observation(task.x_o, points, 2000, stream("a")).values, fitted.costs

    return answer


def test_a_sequential_program_finds_the_posterior_and_its_evidence(answer, tmp_path):
    values, costs = answer(SEQUENTIAL, "amortized=False, density=True")
    standard = (values["draws"] - Conjugate.posterior_mean) / Conjugate.posterior_sd
    assert standard.mean(0) == pytest.approx([0, 0], abs=0.1)
    assert standard.std(0) == pytest.approx([1, 1], abs=0.07)
    assert values["log_evidence"] == pytest.approx(Conjugate.log_evidence, abs=0.03)
    assert costs["simulations"] == 4000
    assert not list(tmp_path.glob("sbibench-*"))


def test_weights_and_an_evidence_are_taken(answer):
    program = 'write("draws/1.csv", [[1, 0], [3, 0]]); write("weights/1.csv", [3, 1])'
    values, costs = answer(f'{program}; write("log_evidence/1.csv", [-2.5])', "amortized=True")
    assert (np.mean(values["draws"][:, 0]), values["log_evidence"]) == (1.5, -2.5)
    assert costs["simulations"] == 4000


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ('write("request.csv", np.ones((2500, 2)))', "5,000 simulations, over its budget"),
        ('write("request.csv", np.ones((5, 3)))', r"shape \(n, 2\)"),
        ('write("request_prior.csv", [0])', "one positive whole number"),
        ('open("request.csv", "w")', "are empty"),
        ("sys.exit(4)", "exited with code 4"),
        ("pass", "neither a request nor draws/1.csv"),
        ('open("draws/1.csv", "w").write("a,b\\n1,2")', "no header"),
        ('write("draws/1.csv", np.ones((2, 2000)))', "Each row must be one draw"),
    ],
)
def test_a_programs_faults_are_named(program, message, answer):
    with pytest.raises((InferenceError, InputError), match=message):
        answer(program)
