"""Runs Snakemake for real, on tiny grids."""

import fcntl
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import sbibench.api as sb
from projects import TINY, method_file, run, scores, stamps, write
from sbibench.folders import WORKFLOW
from sbibench.plugins.scaffold import write_example
from sbibench.report.figures import figures
from sbibench.report.results import read_run

CONFIG = {
    "tasks": "two_moons",
    "methods": "npe,snle,exact",
    "metrics": "mmd,sbc,lml_error",
    "budgets": 100,
    "observations": "1,2",
    "num_draws": 500,
    "num_test_pairs": 20,
}


def test_from_simulators_to_a_leaderboard(tmp_path):
    folder = tmp_path / "it's a $folder"
    result = run(folder, CONFIG, "--cores", "2")
    assert result.returncode == 0, result.stderr
    assert "| npe" in result.stdout
    assert "Building DAG" not in result.stderr
    assert len(result.stdout.splitlines()) < 50
    assert {path.name for path in folder.iterdir()} == {"grid.yaml", "results"}
    table = scores(folder)
    assert ",".join(table).startswith(
        "task,method,budget,seed,observation,metric,value,status,note,"
    )
    assert len(table) == 3 * (2 + 1 + 2)
    skipped = table[table.status != "ok"]
    assert skipped[["method", "metric", "status"]].values.tolist() == [
        ["snle", "sbc", "not_applicable"]
    ]
    errors = table[table.metric == "lml_error"].set_index("method")
    assert errors.value["exact"].max() < 0.03
    assert errors.note["npe"].str.contains("true likelihood").all()
    assert errors.note["snle"].str.contains("learned likelihood").all()
    runs = pd.read_csv(folder / "results/grid/runs.csv")
    assert runs[["method", "simulations"]].values.tolist() == [
        ["npe", 100],
        ["snle", 100],
        ["snle", 100],
        ["exact", 0],
    ]

    assert (runs.train_cpu_seconds[:3] > 0.1).all()

    results = read_run(folder / "results/grid")
    drawn = dict(figures(results))
    plotted = {line.get_label(): line.get_ydata()[0] for line in drawn["budget/mmd"].axes[0].lines}
    assert plotted == pytest.approx(
        table[table.metric == "mmd"].groupby("method").value.mean().to_dict()
    )
    assert [len(axes.lines) for axes in drawn["posterior/two_moons-100"].axes] == [2, 2, 2]
    assert [len(axes.lines) for axes in drawn["calibration/two_moons-sbc"].axes] == [2, 2]
    assert len(list((folder / "results/grid/figures").rglob("*.png"))) == len(drawn) == 7

    assert [line.get_label() for line in drawn["evidence/two_moons"].axes[0].lines[:2]] == [
        "npe",
        "snle",
    ]

    saved = sb.load(folder / "results/grid" / runs.file[0], sb.load_task("two_moons"))
    arrays = results.arrays(next(results.rows(method="npe", metric="mmd")))
    log_prob = sb.sample(saved, arrays["x_o"], 1).log_prob(arrays["reference"])
    np.testing.assert_array_equal(log_prob, arrays["reference_log_prob"])

    before = stamps(folder)
    shutil.rmtree(folder / "results/grid/.snakemake")
    assert "Nothing to be done" in run(folder, CONFIG).stderr
    assert stamps(folder) == before

    # The same cells alone, on one core and in another folder.
    alone = tmp_path / "alone"
    run(alone, CONFIG | {"methods": "snle,npe", "observations": 2}, "--cores", "1")
    shared = scores(alone).merge(table, on=["method", "observation", "metric"])
    assert len(shared) == 6
    np.testing.assert_array_equal(shared.value_x, shared.value_y)


def test_a_users_task_and_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_example("task", "decay")
    (tmp_path / "my data.csv").write_text("count\n8\n5\n4\n2\n1\n")
    config = TINY | {"tasks": "decay", "methods": "rej_abc", "metrics": "mmd,lml_error"}
    assert run(tmp_path, config | {"observation_files": {"decay": "my data.csv"}}).returncode == 0
    assert scores(tmp_path)[["observation", "status"]].values.tolist() == [
        [name, status] for status in ("ok", "not_applicable") for name in ("1", "file_my_data")
    ]


def test_an_impossible_observation_fails_alone(tmp_path):
    (tmp_path / "x.csv").write_text("5.5,5.5")
    config = CONFIG | {"methods": "prior", "metrics": "contraction,kl", "observations": 1}
    result = run(tmp_path, config | {"observation_files": {"two_moons": "x.csv"}})
    assert result.returncode != 0
    assert list(scores(tmp_path).status) == ["ok", "ok", "failed"]
    assert "impossible" in scores(tmp_path).note[2]
    numbered, own_files = result.stdout.split("## two_moons")[1:]
    assert "failed 1 of 1" in own_files
    assert "failed" not in numbered


def test_a_folder_takes_one_run_at_a_time(tmp_path):
    (tmp_path / "results/grid/arrays").mkdir(parents=True)
    with (tmp_path / "results/grid/arrays/lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another run is writing" in run(tmp_path, CONFIG).stderr
    assert not (tmp_path / "results/grid/scores.csv").exists()


def test_a_users_folder_is_not_overwritten(tmp_path):
    (tmp_path / "runs.csv").write_text("mine")
    assert "Choose another `out`" in run(tmp_path, CONFIG, "--out", ".").stderr
    assert (tmp_path / "runs.csv").read_text() == "mine"


@pytest.mark.parametrize("edited", ["x.csv", "methods/mine.py"])
def test_what_is_edited_during_a_run_is_not_reported_as_the_old(edited, tmp_path):
    edit = {"x.csv": "-0.3,0.4", "methods/mine.py": method_file("problem.budget")}[edited]
    files = {"x.csv": "0.1,0.2", "next": edit}
    write(tmp_path, files | {"methods/mine.py": method_file(f"os.rename('next', {edited!r})")})
    config = TINY | {
        "methods": "mine",
        "observations": [],
        "observation_files": {"two_moons": "x.csv"},
    }
    assert run(tmp_path, config).returncode == 1
    assert "changed during the run" in scores(tmp_path).note.item()
    assert len(list(tmp_path.rglob("fit.*.npz"))) == (edited == "x.csv")


def test_snakemake_shows_and_keeps_real_files(tmp_path):
    def snakemake(*flags):
        command = [sys.executable, "-m", "snakemake", "--snakefile", WORKFLOW / "Snakefile"]
        command += [*flags, "--cores", "2", "--configfile", "grid.yaml"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def contents():
        files = (
            path for path in out.rglob("*") if path.is_file() and ".snakemake" not in path.parts
        )
        return {path: path.read_bytes() for path in files}

    out = tmp_path / "results/grid"
    write(tmp_path, {"grid.yaml": json.dumps(TINY | {"methods": "linear,rej_abc"})})
    graph = snakemake("--dag")
    assert all(name in graph for name in ("task: two_moons", "fit_linear", "draw", "metric: mmd"))
    listed = [line.split("\t")[0] for line in snakemake("--summary").splitlines()]
    (fit,) = (name for name in listed if "two_moons/linear/budget100/seed0/fit." in name)
    snakemake(fit)
    assert {path.name.split(".")[0] for path in stamps(tmp_path)} == {
        "fit",
        "simulations-budget100-seed0",
    }
    assert not (out / "scores.csv").exists()
    snakemake()
    assert all((out / name).is_file() for name in listed[1:] if name)

    (out / fit).write_bytes(b"damaged")
    before = contents()
    assert "fit_linear" in snakemake("--dry-run", "--forceall")
    snakemake("--touch", "--forcerun", "score")
    assert contents() == before
    assert "fit_" not in snakemake("--dry-run", "--forcerun", "score")
    (out / fit).unlink()
    snakemake()
    assert (out / fit).exists()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("tasks=nope", "Unknown task 'nope'"),
        ("observation_files={slcp: x.csv}", "the task needs 8"),
    ],
)
def test_snakemake_itself_stops_before_any_job(setting, message, tmp_path):
    (tmp_path / "x.csv").write_text("1.5,2.5")
    command = [
        sys.executable,
        "-m",
        "snakemake",
        "--snakefile",
        WORKFLOW / "Snakefile",
        "--cores",
        "1",
    ]
    command += ["--config", setting, *(["tasks=slcp"] if "slcp" in setting else [])]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode != 0
    assert message in result.stderr
    assert not (tmp_path / "results").exists()
