"""The examples in the manual of version 0.6.0 still run. They come from git's history."""

import re
import shlex
import subprocess
import sys

import numpy as np
import pytest

from projects import COMMAND, TINY, run, scores, write
from sbibench.folders import WORKFLOW
from sbibench.runner.config import complete, read_config
from sbibench.runner.plan import Plan

RELEASE = "12cf475"
pytestmark = pytest.mark.slow


def released(path):
    return subprocess.check_output(["git", "show", f"{RELEASE}:{path}"], cwd=WORKFLOW, text=True)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", released(page), re.DOTALL)


def test_its_templates_and_its_example_plugins(tmp_path, rng):
    places = {"method.py": "methods/mine.py", "task.py": "tasks/decay.py"}
    places |= {"metric.py": "metrics/mean_error.py", "external.py": "methods/theirs/fit.py"}
    places["external.smk"] = "methods/theirs.smk"
    files = {
        place: released(f"src/sbibench/templates/{name}").replace("NAME", "theirs")
        for name, place in places.items()
    }
    files["methods/nearest.py"] = blocks("README.md", "python")[0]
    files["tasks/galaxies.py"] = blocks("docs/extending.md", "python")[0]
    write(tmp_path, files)
    theta = rng.uniform([0.1, 0.6], [0.5, 1.0], (1000, 2))
    np.savez(tmp_path / "tasks/galaxies.npz", theta=theta, x=rng.normal(theta, 0.05))
    for line in "".join(blocks("docs/tutorial.md", "sh")).splitlines():
        if not line.startswith("sbibench new"):
            subprocess.run([*COMMAND, *line.split()[1:]], cwd=tmp_path, check=True)
    config = {"tasks": "galaxies", "methods": "nearest", "metrics": "rmse", "num_test_pairs": 20}
    assert run(tmp_path, TINY | config | {"budgets": 800}).returncode == 0
    assert scores(tmp_path).value.item() < 0.07


def test_its_python(tmp_path):
    diagnostics = blocks("docs/python.md", "py")[0].replace("10_000", "300")
    thin = """
from sbibench import harness, reference
from sbibench.arrays import stream
from sbibench.method import Simulations
from sbibench.metrics import c2st
task, rng = sb.load_task("two_moons"), stream("thin")
fit = harness.fit_method("linear", task, Simulations.from_prior(task, 200, rng), rng)
truth = reference.certified_reference(task, x[0], rng)[0]
assert c2st.score(fit.posterior(x[0], 1000, rng).draws, truth.draws).value > 0.8
"""
    code = blocks("docs/python.md", "python")[0] + diagnostics + thin
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_its_configs_and_commands(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    culture = "1.2\n5.9\n4.58\n2.64\n5.38\n6.42\n5.6\n4.48\n"
    write(tmp_path, dict.fromkeys(["culture_a.csv", "data/culture_a.csv"], culture))
    write(tmp_path, {"data/culture_b.csv": culture})
    np.savetxt(
        "my_draws.csv", rng.gamma([2, 10, 2, 2], [1, 1, 0.02, 0.02], (500, 4)), delimiter=","
    )
    presets = subprocess.check_output(
        ["git", "ls-tree", "--name-only", RELEASE, "config/"], cwd=WORKFLOW, text=True
    )
    texts = [released(name) for name in presets.split() if name.endswith(".yaml")]
    for text in [*texts, *reversed(blocks("docs/configuration.md", "yaml"))]:
        write(tmp_path, {"grid.yaml": text})
        assert Plan(complete(read_config(tmp_path / "grid.yaml"))).rows
    for line in "".join(blocks("docs/configuration.md", "sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "snakemake":
            arguments += ["--snakefile", WORKFLOW / "Snakefile", "--dry-run"]
        elif arguments[0] == "run":
            arguments += ["--", "--dry-run"]
        subprocess.run([sys.executable, "-m", program, *arguments], check=True)
