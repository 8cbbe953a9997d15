import subprocess
import sys

import numpy as np
import pytest

from sbibench.cli import main
from sbibench.errors import InputError
from sbibench.io import storage
from sbibench.io.published import open_wheel


def test_list_and_planning_import_no_torch():
    code = (
        "import sys, sbibench.cli, sbibench.cli.launch\n"
        "sbibench.cli.main(['list']); sbibench.cli.launch.plan_run([], {})\n"
        "print('torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert all(name in printed for name in ("two_moons", "npe_sc", "c2st"))
    assert printed.endswith("False\n")


def test_a_reference_scores_draws_made_elsewhere(tmp_path, monkeypatch, capsys, rng):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x.csv").write_text("0,2;" * 10)
    assert main(["reference", "gaussian_linear", "--x-o", "x.csv", "--out", "new/ref.npz"]) == 0
    with np.load("new/ref.npz") as file:
        assert file["samples"].shape == (10_000, 10)
        assert file["log_evidence"] == pytest.approx(-5 * np.log(0.4 * np.pi) - 1)
        assert file["log_evidence_se"] == 0
    np.savetxt("draws.csv", rng.normal(0.1, np.sqrt(0.05), (10_000, 10)), delimiter=",")
    capsys.readouterr()
    assert main(["score", "draws.csv", "--reference", "new/ref.npz", "--metrics", "C2ST,mmd"]) == 0
    header, *rows = (line.split(",") for line in capsys.readouterr().out.splitlines())
    assert header == ["metric", "value"]
    expected = {"c2st": pytest.approx(0.5, abs=0.015), "mmd": pytest.approx(0, abs=1e-3)}
    assert {name: float(value) for name, value in rows} == expected


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("reference two_moons --x-o a.csv --out out.npz", "the task needs"),
        ("reference two_moons --x-o a.csv --out a.csv", "must end in .npz"),
        ("reference moons --x-o a.csv --out out.npz", "Unknown task 'moons'"),
        ("score a.csv --reference a.csv --metrics sbc", "Valid choices: c2st, c2st_sbibm"),
        ("score a.csv --reference b.csv", "Cannot read b.csv"),
        ("run --methods nope", "Unknown method 'nope'"),
        ("run --budgets 10", "from 100 to"),
        ("run --preset slow", "Unknown preset 'slow'"),
    ],
)
def test_errors_are_one_message_and_write_nothing(command, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("0.5,1.5,2.5")
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


def test_another_wheel_is_refused(tmp_path):
    (tmp_path / "sbibm.whl").write_bytes(b"something else")
    with pytest.raises(InputError, match="SHA-256"):
        open_wheel(tmp_path / "sbibm.whl")


def test_a_truncated_or_newer_result_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "result.npz"
    storage.save(path, storage.Record({"draws": np.arange(9.0)}, {"note": "ℓ"}))
    assert storage.load(path).facts == {"note": "ℓ"}
    monkeypatch.setattr(storage, "FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="newer sbibench"):
        storage.load(path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="damaged"):
        storage.load(path)
