"""A version follows all that can change a result, and no plumbing."""

import shutil
from pathlib import Path

import pytest

from projects import TINY, run, write
from sbibench.cli import main
from sbibench.folders import PACKAGE
from sbibench.plugins import find, versions
from sbibench.runner.config import complete
from sbibench.runner.plan import Plan

SOURCE = '''"""Prose."""
def f(a, /, *b, c: int = 1, **d):
    match a:
        case [None, *_]:
            raise ValueError(f"{a!r:>{c}} é")
    return [f"{x:.2f}{{}}" "z" for x in b if x], b"\\n", 1e22, ..., (yield), a[::2], ""
'''


def test_a_digest_is_the_same_under_every_python(tmp_path):
    """The slow test of library versions runs this under the newest Python too."""
    write(tmp_path, {"a.py": SOURCE})
    assert versions.code_digest(tmp_path / "a.py") == "7872e4f7d427"


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("Prose", "Other prose", True),
        (" é", " is bad", True),
        ("1e22", "1.0e+22", True),
        ("ValueError", "KeyError", False),
        ("c: int = 1", "c: int = 0", False),
        ("c: int = 1", "c: int = True", False),
        ("a[::2]", "a[:2]", False),
        (', ""\n', "\n", False),
        ("[None, *_]", "[False, *_]", False),
        ("[None, *_]", "[*_]", False),
        ("{{}}", "", False),
    ],
)
def test_only_what_can_change_a_result_changes_a_digest(old, new, same, tmp_path):
    write(tmp_path, {"a.py": SOURCE, "b.py": SOURCE.replace(old, new)})
    assert (len({versions.code_digest(tmp_path / name) for name in ("a.py", "b.py")}) == 1) == same


@pytest.mark.parametrize(
    ("module", "rerun"),
    [
        ("io/tables.py", set()),
        ("report/summary.py", set()),
        ("runner/supervisor.py", set()),
        ("neural/trainer.py", {"npe"}),
        ("harness/__init__.py", {"npe", "rej_abc"}),
    ],
)
def test_the_library_counts_where_a_result_passes_through_it(module, rerun, tmp_path, monkeypatch):
    def state():
        plan = Plan(complete(TINY | {"methods": "npe,rej_abc"}))
        named = {(name, str(find("method", name).version)) for name in ("npe", "rej_abc")}
        return named, set(plan.jobs)

    before = state()
    shutil.copytree(PACKAGE, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    with (tmp_path / "copy" / module).open("a") as file:
        file.write("STEPS = 15\n")
    monkeypatch.setattr(versions, "PACKAGE", tmp_path / "copy")
    named, outputs = state()
    assert {name for name, _ in named - before[0]} == rerun
    assert {Path(path).parts[2] for path in outputs - before[1]} == rerun


TASKS = {
    "tasks/_base.py": """
from sbibench import priors
from sbibench.stored_task import StoredTask
class Base(StoredTask):
    prior = priors.uniform([0], [1])
""",
    "tasks/stored.py": "from ._base import Base\nclass Stored(Base): ...",
    "tasks/listed.py": """
import os, subprocess, sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
import numpy as np
sys.path.append(str(Path("lib").absolute()))
import scale
from sbibench import priors
from sbibench.task import Task
import_module("._late", __package__)
SHIFT = sum(float(path.read_text()) for path in Path(__file__).parent.glob("shift_*.txt"))
SHIFT += np.memmap("mapped.bin")[0] + len(os.listdir("inputs"))
subprocess.run(["sh", "tasks/_solver.py"])
with suppress(FileNotFoundError):
    SHIFT += float(Path("optional.txt").read_text())
class Listed(Task):
    prior = priors.uniform([0], [1])
    def simulate(self, theta, rng):
        subprocess.run(["sh", "-c", "date +%N > solver.log"])
        Path("checkpoints", f"{len(os.listdir('checkpoints'))} {os.getpid()}").mkdir()
        Path("scratch").write_text("0.5")
        return scale.FACTOR * rng.normal(theta) + SHIFT + float(Path("scratch").read_text() or 0)
""",
    "lib/scale.py": "FACTOR = 1",
    "tasks/_late.py": "A = 1",
    "tasks/_solver.py": "true",
    **dict.fromkeys(
        ["tasks/shift_a.txt", "mapped.bin", "inputs/a", "checkpoints/a", "solver.log"], "1"
    ),
}


EDITED = ["tasks/_late.py", "tasks/_solver.py", "tasks/shift_a.txt", "tasks/shift_b.txt"]
EDITED += ["mapped.bin", "inputs/b", "optional.txt"]


def test_the_files_that_a_task_reads_count_in_reruns_and_in_merging(tmp_path, monkeypatch, capsys):
    def outdated():
        plan = Plan(complete(config | {"out": "results/grid"}))
        return {Path(path).parts[1] for path in plan.jobs if not (plan.folder / path).exists()}

    monkeypatch.chdir(tmp_path)
    table = "theta1,x\n" + "".join(f"{k / 200},{k % 7 / 10}\n" for k in range(200))
    write(tmp_path, files := TASKS | {"tasks/stored.csv": table})
    config = TINY | {"tasks": "stored,listed", "methods": "linear", "metrics": "rmse"}
    config |= {"num_test_pairs": 10}
    assert run(tmp_path, config).returncode == 0
    for edit, expected in [
        (
            {
                "notes.txt": "",
                "scratch": "9",
                "tasks/other.txt": "",
                "lib/scale.py": "FACTOR = (1)  # same",
            },
            set(),
        ),
        ({"lib/scale.py": "FACTOR = 2"}, {"listed"}),
        ({"tasks/stored.csv": table.replace(",0.3", ",0.35")}, {"stored"}),
        *(({name: "2"}, {"listed"}) for name in EDITED),
    ]:
        write(tmp_path, edit)
        assert outdated() == expected, edit
        for name in edit:
            Path(name).unlink()
        write(tmp_path, files)
    write(tmp_path, {"tasks/shift_a.txt": "2"})
    assert run(tmp_path, config | {"out": "other"}).returncode == 0
    assert main(["report", "results/grid", "other", "--out", "both"]) == 2
    assert "task listed has read another version of tasks/shift_a" in capsys.readouterr().err
