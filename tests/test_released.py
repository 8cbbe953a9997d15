"""What sbibench 0.6.0 has stored opens whole.

That release wrote `released/0.6.0.tar.xz`, on the task projectile at 200 simulations: a run without
its pictures, a brief report of it, and saved fits with the answers that they gave.
"""

import shutil

import numpy as np
import pandas as pd
import pytest

import sbibench.api as sb
from projects import run
from sbibench import priors
from sbibench.arrays import stream
from sbibench.cli import main
from sbibench.errors import InputError
from sbibench.folders import WORKFLOW
from sbibench.harness.saved_fits import RetrainedWarning
from sbibench.neural import posterior
from sbibench.report.results import FIRST_COLUMNS, read_run
from sbibench.tasks import projectile

pytestmark = pytest.mark.filterwarnings("error::sbibench.harness.saved_fits.RetrainedWarning")


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(WORKFLOW / "tests/released/0.6.0.tar.xz", tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", ["run", "report"])
def test_every_score_and_run_record_is_kept(name, old):
    assert main(["report", str(old / name), "--out", str(old / "new")]) == 0
    for table, columns in (("scores.csv", FIRST_COLUMNS), ("runs.csv", slice(None))):
        then, now = (pd.read_csv(old / each / table, dtype=str) for each in (name, "new"))
        pd.testing.assert_frame_equal(now.loc[:, columns], then)
    drawn = {path.parent.name for path in (old / "new/figures").rglob("*.png")}
    assert ({"posterior", "calibration", "evidence"} <= drawn) == (name == "run")


def test_every_draw_and_simulation_is_found(old):
    results = read_run(old / "run")
    rows = list(results.rows())
    assert len(rows) == 4
    for row in rows:
        part, name = (row.observation, "draws") if row.observation else ("test_pairs", "test_draws")
        with np.load(old / "run" / results.runs.set_index("method").file[row.method]) as file:
            np.testing.assert_array_equal(results.arrays(row)[name], file[f"{part}/{name}"])
    row = next(results.rows(metric="sbc"))
    assert np.abs(results.details(row)["curves"]).max() == row.value

    fit = sb.load(old / "run" / results.runs.file[0], projectile.Projectile())
    with np.load(next((old / "run/arrays/simulations").rglob("*.npz"))) as file:
        np.testing.assert_array_equal(fit.problem.shared.x, file["x"])
    arrays = results.arrays(next(results.rows(method="small_npe", metric="mmd")))
    now = fit.posterior(arrays["x_o"], 200, stream("draws", "projectile", "small_npe", 200, 0, "1"))
    assert now.draws == pytest.approx(arrays["draws"], rel=1e-3)


@pytest.mark.parametrize("method", ["npe", "nle", "nre", "jana", "snpe"])
def test_a_saved_fit_gives_the_posterior_that_it_gave(method, old):
    answers, task = np.load(old / "fits/answers.npz"), projectile.Projectile()
    fit = sb.load(old / f"fits/{method}.npz", task)
    sb.save(fit, old / "again.npz")
    for each in (fit, sb.load(old / "again.npz", task)):
        now = sb.sample(each, answers["x_o"], 200)
        gap = now.log_prob(answers["points"]) - answers[f"{method}/log_prob"]
        if method in ("nle", "nre"):  # the sampler normalises these, and its path follows rounding
            assert abs(gap.mean()) < 0.2
            gap -= gap.mean()
        else:
            assert now.draws == pytest.approx(answers[f"{method}/draws"], rel=1e-3)
        assert gap == pytest.approx(0, abs=0.01)


def test_a_fit_without_weights_of_todays_network_is_trained_again(old, monkeypatch):
    answers, task = np.load(old / "fits/answers.npz"), projectile.Projectile()
    with pytest.warns(RetrainedWarning):
        fit = sb.load(old / "fits/rej_abc.npz", task)
    assert sb.sample(fit, answers["x_o"], 200).draws == pytest.approx(answers["rej_abc/draws"])

    density = posterior.ConditionalDensity
    monkeypatch.setattr(posterior, "ConditionalDensity", lambda a, b, _, *c: density(a, b, 12, *c))
    with pytest.warns(RetrainedWarning, match="another version"):
        fit = sb.load(old / "fits/npe.npz", task)
    assert fit.is_retrained
    now, then = sb.sample(fit, answers["x_o"], 2000).draws, answers["npe/draws"]
    assert (abs(now.mean(0) - then.mean(0)) < 0.5 * then.std(0)).all()


def test_another_task_of_the_same_name_is_refused(old, monkeypatch):
    task = projectile.Projectile()
    task.prior = priors.uniform([5, 5], [20, 85])
    with pytest.raises(InputError, match="another task"):
        sb.load(old / "fits/npe.npz", task)
    monkeypatch.setattr(projectile, "GRAVITY", 9.7)
    with pytest.raises(InputError, match="another task"):
        sb.load(old / "fits/npe.npz", projectile.Projectile())


def test_a_new_run_in_its_folder_keeps_its_arrays(old):
    before = {path: path.read_bytes() for path in (old / "run/arrays").rglob("*.npz")}
    config = {"tasks": "projectile", "methods": "prior", "metrics": "rmse", "num_test_pairs": 10}
    assert run(old, config | {"out": "run"}).returncode == 0
    assert set(read_run(old / "run").scores.method) == {"prior"}
    assert before == {path: path.read_bytes() for path in before}
