"""Each study's preset and report, on real fits of a few steps."""

import importlib

import pytest

from projects import compute_here
from sbibench.diagnostics import out_of_simulation
from sbibench.folders import WORKFLOW
from sbibench.metrics import detection_power, surrogate_distance
from sbibench.neural import trainer
from sbibench.plugins import available
from sbibench.report.collect import collect
from sbibench.report.results import read_run
from sbibench.report.table import Table
from sbibench.runner.config import complete, overridden, preset_file, read_config
from sbibench.runner.plan import Plan

TINY = {
    "seeds": 0,
    "budgets": 100,
    "observations": 1,
    "num_draws": 100,
    "num_test_pairs": 8,
    "num_test_draws": 10,
}
FEW_TRIALS = {"task": "drift_diffusion", "num_trials": 4, "min_trials": 3}
SMALLER = {
    "evidence": {
        "variants": {"a": FEW_TRIALS, "b": FEW_TRIALS | {"unbiased": True}},
        "tasks": "a,b",
        "methods": "jana",
        "rivals": {"a": "b", "b": "a"},
        "num_test_pairs": 2,
    },
    "covid": {"variants": {"short": {"task": "covid", "num_days": 10}}, "tasks": "short"},
    "misspecification": {"tasks": "gaussian_linear"},
    "physics": {"tasks": "projectile"},
}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] if name in ("covid", "denoising") else [])
        for name in available("study")
    ],
)
def test_a_study_gives_all_that_is_committed_of_it(name, tmp_path, monkeypatch, image_folder):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(trainer, "STEPS", 12)
    monkeypatch.setattr(out_of_simulation, "NUM_REFERENCE", 50)
    monkeypatch.setattr(surrogate_distance, "NUM_RUNS", 50)
    monkeypatch.setattr(detection_power, "NUM_SOLVED", 2)
    preset, options = read_config(preset_file(name)), TINY | SMALLER.get(name, {})
    assert len(Plan(complete(preset | {"size": "full"})).rows) >= len(Plan(complete(preset)).rows)
    if name == "jana":
        preset["grids"][1]["tasks"] = preset["grids"][2]["tasks"] = "two_moons"
    if name == "denoising":
        options |= {
            "variants": {"boxes": {"task": "fashion_mnist", "folder": str(image_folder)}},
            "tasks": "boxes",
        }
    plan = Plan(complete(overridden(preset, options)))
    compute_here(plan)
    results = collect(plan)
    assert not results.has_failures

    outputs = list(importlib.import_module(f"sbibench.studies.{name}").report(results))
    tables = [output for output in outputs if isinstance(output, Table)]
    figures = dict(output for output in outputs if not isinstance(output, Table))
    assert all(table.rows for table in tables)
    assert all(any(axes.has_data() for axes in figure.axes) for figure in figures.values())
    made = {f"{table.name}.csv" for table in tables} | {f"{key}.png" for key in figures}
    committed = {path.name for path in (WORKFLOW / "results/studies" / name / "study").iterdir()}
    assert committed - made <= {"README.md", "posteriors-bump_hunt.png"}


@pytest.mark.parametrize("name", available("study"))
def test_committed_results_open_and_name_their_release(name):
    committed = read_run(WORKFLOW / "results/studies" / name)
    assert not committed.has_failures
    assert committed.releases.release.all()
