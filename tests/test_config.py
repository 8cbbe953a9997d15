"""A config means what it says, or is refused."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sbibench.api as sb
from projects import enter
from sbibench.errors import InputError
from sbibench.plugins import find
from sbibench.runner.config import choices, complete, overridden, read_config

TASK = '''"""Mine."""
from __future__ import annotations
from typing import Literal
from .drift_diffusion import DriftDiffusion as _Parent

class Mine(_Parent):
    def __init__(self, n=1, N=2, sd=1, flag=None, country="SE", sizes: list[int] = (1,),
                 kind: Literal["a", "b"] = "a", **settings):
        super().__init__(**settings)
'''
METHOD = '''"""Mine."""
from sbibench.method import method
QUIET = True

@method(amortized=True)
def fit(problem, *, quiet=QUIET, shift=-1.0, rate: float = 1, cap: int | None = None):
    raise RuntimeError(repr([quiet, shift, rate, cap]))
'''


@pytest.fixture
def read(tmp_path, monkeypatch):
    enter(tmp_path, monkeypatch)
    for path, text in {"tasks/typed.py": TASK, "methods/typed.py": METHOD, "x.csv": "1"}.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(text)

    def read(text, **options):
        (tmp_path / "grid.yaml").write_text(text)
        return complete(overridden(read_config(tmp_path / "grid.yaml"), options))

    return read


def variant(kind, setting):
    return f"{kind}s: v\nvariants:\n  v:\n    {kind.title()}: typed\n    {setting}"


@pytest.mark.parametrize(
    ("kind", "setting", "expected"),
    [
        *(("task", f"unbiased: {no}", False) for no in ("'false'", "'no'", 0, "OFF", "False")),
        *(("task", f"unbiased: {yes}", True) for yes in ("'true'", "yes", 1)),
        ("task", "num_trials: '1e2'", 100),
        ("task", "min_trials: '7'", 7),
        ("task", "min_trials: None", None),
        ("task", "n: 5", 5),
        ("task", "N: 5", 5),
        ("task", "sd: 0.5", 0.5),
        ("task", "flag: 'false'", False),
        ("task", "flag: {a: 1, b: [no]}", {"a": 1, "b": [False]}),
        ("task", "country: NO", "NO"),
        ("task", "country: 010", "010"),
        ("task", "sizes: [1e2, '3']", [100, 3]),
        ("method", "quiet: 'no'", False),
        ("method", "shift: 2", 2.0),
        ("method", "rate: 0.5", 0.5),
        ("method", "cap: 1e3", 1000),
    ],
)
def test_a_setting_gets_its_declared_type(kind, setting, expected, read):
    config = read(variant(kind, setting))
    (choice,) = choices(config, kind)
    assert repr(choice.settings) == repr({setting.split(":")[0]: expected})
    assert repr(read(json.dumps(config))) == repr(config)  # as the workflow reads it again


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((variant("task", f"unbiased: {bad}"), "takes bool") for bad in ("maybe", 2, "")),
        *((variant("task", f"num_trials: {bad}"), "takes int") for bad in (2.5, "true", "[1]")),
        (variant("task", "num_trials: 1.000"), "without a point"),
        (variant("task", "sd: 0,5"), "sd of typed takes"),
        (variant("task", "sizes: 1,2"), "in brackets"),
        (variant("task", "kind: c"), "kind of typed takes"),
        (variant("method", "shift: nan"), "takes float"),
        (variant("task", "num_trials: 5\n    Num-Trials: 6"), "given twice"),
        (variant("task", "task: slcp"), "given twice"),
        ("tasks: slcp\nTasks: sir", "given twice"),
        ("num_draws: 200\nnum-draws: 300", "given twice"),
        ("grids: [{seeds: 1, Seeds: 2}]", "given twice"),
        ("full: {seeds: 1, Seeds: 2}", "given twice"),
        ("grids: [{full: {seeds: 1, SEEDS: 2}}]", "given twice"),
        ("observation_files: {two_moons: x.csv, two-moons: x.csv}", "given twice"),
        ("rivals: {two_moons: gaussian_linear, Two_Moons: gaussian_linear}", "given twice"),
        ("methods: v\nvariants: {v: {method: npe}, V: {method: nle}}", "given twice"),
        ("observation_files: {slcp: x.csv}", "slcp, which is not among the tasks"),
        ("observation_files: {two_moons: }", "Bad `observation_files`"),
        ("rivals: {slcp: two_moons}", "slcp, which is not among the tasks"),
        ("rivals: {two_moons: two_moons}", "its own rival"),
        ("variants: {v: {task: two_moons, radius: 1}}", "v, which is not among the tasks"),
        ("variants: {v: {method: npe, width: 8}}", "v, which is not among the methods"),
        ("full: {budgets: 5}", "Bad `budgets`"),
        ("full: {full: {seeds: 1}}", "Unknown key of `full`"),
        ("size: full", "has no `full`"),
        ("sbibm_wheel: x.csv", "only read with"),
    ],
)
def test_what_would_be_misread_or_ignored_is_refused(text, message, read):
    with pytest.raises(InputError, match=message):
        read(text)


def test_options_narrow_a_config_but_excuse_no_mistake_in_it(read):
    text = (
        "tasks: [slcp, wide]\nmethods: [npe, big]\nfull: {tasks: [sir]}\nrivals: {wide: slcp}\n"
        "variants: {wide: {task: two_moons, radius: 1}, big: {method: npe, width: 128}}\n"
        "observation_files: {slcp: x.csv, Wide: x.csv, sir: x.csv}"
    )
    assert list(read(text)["observation_files"]) == ["slcp", "wide", "sir"]
    config = read(text, tasks="SLCP", methods="npe")
    assert [list(config[key]) for key in ("observation_files", "variants", "rivals")] == [
        ["slcp"], [], [],
    ]  # fmt: skip
    with pytest.raises(InputError, match="hes1, which is not among"):
        read(text.replace("sir: x", "hes1: x"), tasks="slcp")


def test_the_python_interface_types_settings_too(read):
    for no in ("false", "no", 0, np.False_):
        assert sb.load_task("drift_diffusion", unbiased=no).prior.dim == 4
    task = sb.load_task("gaussian_linear", dim="2")
    with pytest.raises(RuntimeError, match=r"\[False, 2.0, 1, 3\]"):
        sb.fit("typed", task, 100, quiet="false", shift="2", cap=np.int64(3))
    with pytest.raises(InputError, match="given twice"):
        sb.load_task("gaussian_linear", dim=2, DIM=3)


@given(st.integers(), st.floats(allow_nan=False))
def test_a_number_means_the_same_as_text(width, effort):
    numbers = {"width": width, "effort": effort}
    assert find("method", "npe").typed({k: repr(v) for k, v in numbers.items()}) == numbers
