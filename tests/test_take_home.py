"""A posterior leaves the suite under its parameters' names."""

import shutil

import numpy as np
import pandas as pd
import pytest

import sbibench.api as sb
from projects import TINY, compute_here, write
from sbibench.cli import main
from sbibench.folders import WORKFLOW
from sbibench.io.draw_files import read_draws
from sbibench.method import Posterior
from sbibench.report import write_run
from sbibench.report.collect import collect
from sbibench.runner.config import complete
from sbibench.runner.plan import Plan


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    write(folder := tmp_path_factory.mktemp("run"), {"my throw.csv": "17.5"})
    config = TINY | {"tasks": "projectile", "methods": "linear,prior", "budgets": "100,1000"}
    config |= {"observation_files": {"projectile": str(folder / "my throw.csv")}}
    compute_here(plan := Plan(complete(config | {"out": str(folder / "out")})))
    write_run(collect(plan), plan.config)
    return plan.folder


@pytest.mark.parametrize("suffix", ["csv", "npz", "nc"])
@pytest.mark.parametrize(
    ("options", "observation"),
    [
        ("", "file_my_throw"),
        ("--observation 1", "1"),
        ("--observation my_throw.csv", "file_my_throw"),
    ],
)
def test_the_file_has_the_chosen_draws_and_their_names(suffix, options, observation, run, tmp_path):
    out = tmp_path / f"draws.{suffix}"
    assert main(f"draws {run} --method Linear --budget 1e3 {options} --out {out}".split()) == 0
    (stored,) = run.glob(f"arrays/projectile/linear/budget1000/seed0/{observation}/draws.*")
    written = read_draws(out)
    assert written.table.names == ("speed", "angle")
    np.testing.assert_array_equal(written.values, np.load(stored)["draws"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out a.csv", "--method linear|prior, --budget 100|1000"),
        ("--method npe --out a.csv", "Valid choices: linear, prior"),
        ("--method linear --budget many --out a.csv", "Valid choices: 100, 1000"),
        ("--method linear --budget 100 --out a.xlsx", "must end in"),
        ("--method linear --budget 100 --out mine.csv", "exists already"),
    ],
)
def test_an_open_choice_is_listed(options, message, run, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"mine.csv": "measured"})
    assert main(f"draws {run} {options}".split()) == 2
    assert message in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["measured"]


def test_a_run_of_the_first_release_gives_its_draws(tmp_path, capsys):
    shutil.unpack_archive(WORKFLOW / "tests/released/0.6.0.tar.xz", tmp_path)
    options = ["--method", "smc_abc", "--out", str(tmp_path / "a.csv")]
    assert main(["draws", str(tmp_path / "report"), *options]) == 2
    assert "only a run's own folder" in capsys.readouterr().err
    assert main(["draws", str(tmp_path / "run"), *options]) == 0
    assert pd.read_csv(tmp_path / "a.csv").shape == (200, 2)


def test_a_posterior_converts_to_pandas_and_arviz():
    posterior = sb.sample(sb.fit("linear", sb.load_task("projectile"), 100), [17.5], 50)
    angle = posterior.to_arviz()["angle"]
    assert angle.dims == ("chain", "draw")
    np.testing.assert_array_equal(angle, [posterior.draws[:, 1]])
    np.testing.assert_array_equal(posterior.to_pandas().speed, posterior.draws[:, 0])
    weighted = Posterior(np.array([[0.0], [0.0], [0.0], [1.0]]), np.array([1, 1, 1, 9]))
    assert weighted.to_pandas().theta1.mean() == 0.75
