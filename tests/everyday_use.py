"""What users do, against known answers. `test_versions.py` runs this in each of its environments.

Most of it is on one task, where θ and the noise are N(0, 0.1) in each of two dimensions. So the
posterior is N(x/2, 0.05), and the evidence is that of N(0, 0.2).
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"  # before NumPy loads

import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
import xarray
from matplotlib.image import imread
from scipy import stats

import sbibench.api as sb

X_O, SD = np.array([0.6, -0.4]), np.sqrt(0.05)
NEURAL = ["npe", "nle", "sbi_npe"]
METHODS = [*NEURAL, "rej_abc"]
GRID = {
    "tasks": ["normal"],
    "variants": {"normal": {"task": "gaussian_linear", "dim": 2}},
    "methods": [*METHODS, "prior"],
    "metrics": ["c2st", "mmd", "wasserstein", "kl", "lml_error", "true_log_prob", "sbc", "rmse"],
    "budgets": [1000],
    "observations": [],
    "observation_files": {"normal": ["measured.csv"]},
    "num_draws": 1000,
    "num_test_pairs": 30,
    "out": "run",
}


def sbibench(folder, *arguments):
    command = [sys.executable, "-m", "sbibench", *arguments]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, f"{result.stdout}\n{result.stderr}"
    return result.stdout


def assert_is_the_posterior(draws):
    assert draws.mean(0) == pytest.approx(X_O / 2, abs=0.3 * SD)
    assert draws.std(0) == pytest.approx([SD, SD], rel=0.2)


@pytest.fixture(scope="module")
def task():
    return sb.load_task("gaussian_linear", dim=2)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "grid.yaml").write_text(json.dumps(GRID))
    np.savetxt(folder / "measured.csv", X_O)
    sbibench(folder, "run", "--config", "grid.yaml", "--cores", "1")
    return folder


@pytest.fixture(scope="module")
def scores(project):
    return pd.read_csv(project / "run/scores.csv").set_index(["metric", "method"]).value


def test_the_prior_scores_what_theory_says(scores):
    distance, narrowing = np.linalg.norm(X_O / 2), np.sqrt(0.1) - SD
    assert scores["kl", "prior"] == pytest.approx(np.log(2) - 0.5 + distance**2 / 0.2, abs=0.05)
    wasserstein = np.sqrt(distance**2 + 2 * narrowing**2)
    assert scores["wasserstein", "prior"] == pytest.approx(wasserstein, abs=0.05)
    draws = np.random.default_rng(0).normal(X_O / 2, SD, (100_000, 2))
    log_ratio = stats.norm(0, np.sqrt(0.1)).logpdf(draws) - stats.norm(X_O / 2, SD).logpdf(draws)
    best_accuracy = 1 - np.exp(log_ratio.sum(1)).clip(max=1).mean() / 2
    assert scores["c2st", "prior"] == pytest.approx(best_accuracy, abs=0.04)


@pytest.mark.parametrize("method", METHODS)
def test_a_run_finds_the_posterior(scores, method):
    assert 0.45 < scores["c2st", method] < 0.62
    assert scores["mmd", method] < scores["mmd", "prior"] / 5
    assert -0.02 < scores["kl", method] < scores["kl", "prior"] / 3
    # With 30 test pairs, these three margins are three standard errors.
    entropy = 2 * stats.norm(0, SD).entropy()
    assert scores["true_log_prob", method] == pytest.approx(-entropy, abs=0.55)
    assert scores["rmse", method] == pytest.approx(SD, rel=0.28)
    assert 0 < scores["sbc", method] < 0.35


@pytest.mark.parametrize("method", NEURAL)
def test_a_run_finds_the_evidence(scores, method):
    assert scores["lml_error", method] < 0.3


def test_a_run_s_fit_loads(project, task):
    runs = pd.read_csv(project / "run/runs.csv").set_index("method")
    assert runs.simulations[METHODS].tolist() == [1000] * len(METHODS)
    assert runs.processor.notna().all()
    assert_is_the_posterior(sb.sample(sb.load(project / "run" / runs.file["npe"], task), X_O).draws)


def test_a_report_has_the_run_s_values_and_figures(project, scores):
    sbibench(project, "report", "run", "--out", "paper")
    summary = pd.read_csv(project / "paper/tables/summary.csv").set_index(["metric", "method"])
    assert summary["mean"].dropna().to_dict() == pytest.approx(scores.dropna().to_dict(), rel=1e-4)
    figures, again = (
        {path.relative_to(folder): imread(path) for path in folder.rglob("*.png")}
        for folder in (project / "run/figures", project / "paper/figures")
    )
    kinds = {path.parent.name for path in figures}
    assert kinds >= {"budget", "posterior", "calibration", "evidence"}
    assert again.keys() == figures.keys()
    for path, pixels in figures.items():  # so no panel is lost either
        assert np.array_equal(again[path], pixels), path


def test_a_sampled_reference_matches_quadrature(tmp_path):
    task = sb.load_task("projectile")
    grid = np.stack(np.meshgrid(np.linspace(5, 20, 600), np.linspace(5, 80, 600)), -1)
    grid = grid.reshape(-1, 2)
    likelihood = np.exp(task.log_likelihood(grid, np.full((len(grid), 1), 15.0)))
    (tmp_path / "x.csv").write_text("15.0\n")
    sbibench(tmp_path, "reference", "projectile", "--x-o", "x.csv", "--out", "reference.npz")
    with np.load(tmp_path / "reference.npz") as file:
        assert file["log_evidence"] == pytest.approx(np.log(likelihood.mean()), abs=0.03)
        mean = np.average(grid, axis=0, weights=likelihood)
        assert file["samples"].mean(0) == pytest.approx(mean, rel=0.03)


def write_netcdf(table, path):
    """ArviZ's layout, with two chains."""
    chains = {name: (("chain", "draw"), table[name].to_numpy().reshape(2, -1)) for name in table}
    xarray.Dataset(chains).to_netcdf(path, group="posterior", engine="h5netcdf")


WRITERS = {
    "csv": lambda table, path: table.to_csv(path),
    "txt": lambda table, path: table.to_csv(path, sep=";", decimal=",", index=False),
    "npy": lambda table, path: np.save(path, table.to_numpy()),
    "npz": lambda table, path: np.savez(path, samples=table.to_numpy()),
    "parquet": lambda table, path: table.to_parquet(path),
    "nc": write_netcdf,
    "pt": lambda table, path: torch.save(torch.tensor(table.to_numpy()), path),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_format_is_scored(suffix, tmp_path):
    """The Wasserstein distance of a shifted copy is the length of the shift."""
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    table.to_csv(tmp_path / "reference.csv", index=False)
    WRITERS[suffix](table + np.array([3, 4]), tmp_path / f"draws.{suffix}")
    options = "--reference", "reference.csv", "--metrics", "wasserstein"
    printed = pd.read_csv(io.StringIO(sbibench(tmp_path, "score", f"draws.{suffix}", *options)))
    assert printed.value.item() == pytest.approx(5, rel=1e-4)


def test_a_saved_fit_gives_the_same_posterior_and_the_evidence(task, tmp_path):
    sb.save(fitted := sb.fit("jana", task, 1000), tmp_path / "fit.npz")
    loaded = sb.load(tmp_path / "fit.npz", task)
    draws = sb.sample(loaded, X_O).draws
    assert np.array_equal(draws, sb.sample(fitted, X_O).draws)
    assert_is_the_posterior(draws)
    log_evidence = stats.norm(0, np.sqrt(0.2)).logpdf(X_O).sum()
    assert sb.evidence(loaded, X_O).estimate == pytest.approx(log_evidence, abs=0.3)


def test_a_compiled_simulator_keeps_its_law():
    """An epidemic peaks at the share 1 − (1 + log R)/R, and a slow one is seen near its peak."""
    theta = np.tile([0.18, 0.06], (200, 1))
    x = sb.load_task("sir").simulate(theta, np.random.default_rng(0))
    assert x.mean(0).max() / 1000 == pytest.approx(1 - (1 + np.log(3)) / 3, abs=0.01)
