"""Runs that crash, hang, are killed or lose files."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pandas as pd
import psutil
import pytest

from projects import RUN, TINY, method_file, run, scores, stamps, write
from sbibench.devices import processor_name
from sbibench.folders import WORKFLOW
from sbibench.runner.supervisor import supervised

METRIC = "from sbibench.metric import metric\n@metric(ideal=0)\ndef score(draws):\n    return {}"


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("sys.exit(0)", "SystemExit"),
        ("os._exit(3)", "exited with code 3"),
        ("os.kill(os.getpid(), 9)", "when memory runs out"),
        ("time.sleep(60)", "it took more than the 2 s"),
    ],
)
def test_any_end_of_a_job_becomes_a_reason(code, reason, tmp_path):
    work = partial(exec, f"import os, sys, time; os.write(1, b'last words'); {code}")
    failure = supervised(work, tmp_path / "log", seconds=2)
    assert reason in failure.note
    assert (failure.status == "timeout") == ("sleep" in code)
    assert "last words" in (tmp_path / "log").read_text()


def test_limits_cover_what_a_job_starts(tmp_path):
    greedy = "import time; x = bytes([1]) * 2**31; time.sleep(60)"
    script = f"echo $$ > '{tmp_path}/pid'; exec python3 -c '{greedy}'"
    failure = supervised(partial(subprocess.run, ["sh", "-c", script]), tmp_path / "log", 50, 1200)
    assert "`memory_mb`" in failure.note
    time.sleep(0.5)
    pid = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("saves", [False, True])
def test_a_failure_on_the_test_pairs_costs_no_other_score(saves, tmp_path):
    picky = method_file(draws="problem.prior.sample(num_draws, rng) / (1 // (num_draws > 100))")
    write(tmp_path, {"methods/picky.py": picky.replace("=True", f"=True, saves={saves}")})
    result = run(tmp_path, TINY | {"methods": "picky", "metrics": "sbc,mmd", "num_test_pairs": 10})
    assert list(scores(tmp_path).status) == ["failed", "ok"]
    assert "test_pairs/draws failed. draws: ZeroDivisionError" in result.stderr
    assert result.stderr.splitlines()[-1].startswith("sbibench: There are failures")


@pytest.mark.parametrize("is_large", [False, True])
def test_a_crash_on_one_observation_costs_no_other_its_scores(is_large, tmp_path):
    task = (WORKFLOW / "tasks/two_moons.py").read_text()
    task = task.replace(
        "        num_proposals =", "        1 / float(x_o[0])\n        num_proposals ="
    )
    sequential = method_file("1 / float(problem.x_o[1])").replace("=True", "=False")
    write(tmp_path, {"a.csv": "0,0.1", "b.csv": "0.1,0", "c.csv": "0.1,0.1"})
    write(tmp_path, {"tasks/moons.py": task, "methods/each.py": sequential})
    write(tmp_path, {"methods/once.py": method_file(), "grid.yaml": json.dumps(TINY)})
    options = [
        "--tasks",
        "moons",
        "--methods",
        "each,once",
        "--observations=",
        "--x-o",
        "a.csv",
        "b.csv",
        "c.csv",
    ]
    start = "import sys, sbibench.cli, sbibench.runner.schedule as s; s.MAX_SINGLE_JOBS = 1; "
    start += "sys.exit(sbibench.cli.main())"
    command = [sys.executable, "-c", start, *RUN[3:]] if is_large else RUN
    assert subprocess.run([*command, *options], cwd=tmp_path, check=False).returncode == 1
    table = scores(tmp_path)
    assert list(table.status) == ["failed", "failed", "ok", "failed", "ok", "ok"]
    assert table.note[table.status == "failed"].str.contains("ZeroDivisionError").all()
    assert all(path.stat().st_size for path in tmp_path.rglob("*.npz"))


def test_failures_are_rows_and_only_they_are_retried(tmp_path):
    broken = f"Path({str(tmp_path / 'broken')!r}).exists()"
    write(tmp_path, {
        "broken": "",
        "methods/hangs.py": method_file(f"{broken} and time.sleep(600)"),
        "methods/crashes.py": method_file(f"{broken} and ctypes.string_at(0)"),
        "methods/raises.py": method_file(f"assert not {broken}, '=out of luck'"),
    })  # fmt: skip
    config = TINY | {"methods": "hangs,crashes,raises,prior", "timeout_seconds": 6}
    result = run(tmp_path, config, "--cores", "2")
    assert result.returncode != 0
    assert "timed out 1 of 1" in result.stdout
    table = scores(tmp_path).set_index("method")
    assert list(table.status) == ["timeout", "failed", "failed", "ok"]
    assert "Segmentation fault" in table.note["crashes"]
    assert table.note["raises"].startswith("fit: AssertionError: =out of luck")
    log = tmp_path / "results/grid" / table.note["crashes"].rpartition("(see ")[2].rstrip(")")
    assert "crashes.py" in log.read_text()

    before = stamps(tmp_path)
    (tmp_path / "broken").unlink()
    (own_figure := tmp_path / "results/grid/figures/posterior/thesis.png").touch()
    assert run(tmp_path, config).returncode == 0
    assert set(scores(tmp_path).status) == {"ok"}
    assert before.items() < stamps(tmp_path).items()
    assert own_figure.exists()
    assert "Segmentation" not in log.read_text()


def test_growth_damage_and_moving_lose_nothing(tmp_path):
    first, moved = tmp_path / "first", tmp_path / "moved"
    calls = tmp_path / "calls"
    counted = f"print(1, file=open({str(calls)!r}, 'a'), flush=True) or draws.mean()"
    write(first, {"metrics/counted.py": METRIC.format(counted)})
    config = TINY | {"methods": "nle", "metrics": "counted"}
    assert run(first, config).returncode == 0
    small = pd.read_csv(first / "results/grid/runs.csv")

    shutil.rmtree(first / "results/grid/.snakemake")
    shutil.copytree(first, moved, copy_function=shutil.copy)
    assert "Nothing to be done" in run(moved, config).stderr
    config |= {"observations": "1,2"}
    assert run(moved, config).returncode == 0
    assert len(calls.read_text().split()) == 2
    grown, table = pd.read_csv(moved / "results/grid/runs.csv"), scores(moved)
    assert grown.train_seconds[0] == small.train_seconds[0]  # so it was not trained again
    assert grown.processor[0] == small.processor[0] == processor_name()

    # The fit is lost, so the network is trained anew, and must give the same draws.
    for path in (moved / "results/grid").glob("arrays/two_moons/nle/**/*.npz"):
        path.write_bytes(path.read_bytes()[:300])
    (moved / "results/grid/scores.csv").write_text("task,method")
    assert run(moved, config).returncode == 0
    assert len(calls.read_text().split()) == 4
    pd.testing.assert_frame_equal(scores(moved), table, check_exact=True)


def test_a_forced_fit_leaves_no_old_score(tmp_path):
    metric = METRIC.format("draws.max()")
    draws = f"problem.prior.sample(num_draws, rng) * np.loadtxt({str(tmp_path / 'scale')!r})"
    files = {"metrics/a.py": metric, "metrics/b.py": metric, "scale": "1"}
    write(tmp_path, files | {"methods/mine.py": method_file(draws=draws)})
    config = TINY | {"methods": "mine", "metrics": "a,b"}
    assert run(tmp_path, config).returncode == 0
    write(tmp_path, {"scale": "0.1"})
    assert run(tmp_path, config | {"metrics": "a"}, "--", "--forcerun", "fit_mine").returncode == 0
    assert scores(tmp_path).value.max() < 0.1
    assert run(tmp_path, config).returncode == 0
    assert scores(tmp_path).value.max() < 0.1


def test_a_full_disk_leaves_no_number(tmp_path):
    config = TINY | {"methods": "prior"}

    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    result = run(tmp_path, config, preexec_fn=small_files)
    assert result.returncode != 0
    assert "File too large" in result.stderr
    assert not list(tmp_path.rglob(".*.npz"))
    if (tmp_path / "results/grid/scores.csv").exists():
        assert scores(tmp_path).value.isna().all()


@pytest.mark.slow
def test_twenty_kills_change_no_score(tmp_path, rng):
    config = TINY | {"methods": "npe,snle,rej_abc", "metrics": "mmd,sbc", "observations": "1,2"}
    config |= {"num_test_pairs": 20, "seeds": "0,1"}
    calm, killed = tmp_path / "calm", tmp_path / "killed"
    start = time.monotonic()
    assert run(calm, config, "--cores", "2").returncode == 0
    typical = (time.monotonic() - start) / 12
    write(killed, {"grid.yaml": (calm / "grid.yaml").read_text()})
    for _ in range(20):
        process = subprocess.Popen([*RUN, "--cores", "2"], cwd=killed, start_new_session=True)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(rng.uniform(0.2, 1.6) * typical)
        # Either all processes or Snakemake alone, whose jobs then outlive it.
        if rng.random() < 0.7:
            os.killpg(process.pid, signal.SIGKILL)
        else:
            for child in psutil.Process(process.pid).children():
                child.kill()
            process.kill()
        process.wait()
    assert stamps(killed)
    assert run(killed, config, "--cores", "2").returncode == 0
    np.testing.assert_array_equal(scores(killed).value, scores(calm).value)
