"""`sbibench new`, and `sbibench check` on planted faults."""

import importlib

import pytest

import sbibench.methods
import sbibench.metrics
from projects import method_file, write
from sbibench.cli import main
from sbibench.folders import plugin_folders


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def check(kind, code):
        name = f"planted_{tmp_path.name}"
        write(tmp_path, {f"{kind}s/{name}.py": code})
        folders = [str(folder) for folder in plugin_folders(f"{kind}s")]
        monkeypatch.setattr(getattr(sbibench, f"{kind}s"), "__path__", folders)
        importlib.invalidate_caches()
        return main(["check", kind, name]), capsys.readouterr().out

    return check


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"draws": "problem.prior.sample(num_draws, rng)[:, :1]"}, "shape (500, 1), not (500, 2)"),
        ({"draws": "np.full((num_draws, 2), np.nan)"}, "NaN"),
        ({"draws": "rng.normal(x_o[:2], 0.1, (num_draws, 2))"}, "outside the prior"),
        ({"draws": "problem.prior.sample(num_draws, np.random.default_rng())"}, "one seed gives"),
        ({"draws": "problem.prior.sample(num_draws, np.random.default_rng(0))"}, "two seeds give"),
        ({"fit": "problem.simulate_from_prior(problem.budget + 1)"}, "over its budget"),
        ({"fit": "try: problem.simulate_from_prior(999)\n    except Exception: pass"}, "over its"),
        ({"extra": "log_prob=lambda theta: np.zeros(len(theta))"}, "integrates to 20"),
        ({"extra": "log_prob=lambda t: np.log((t[:, 0] - 1) ** 3 / 5)"}, "do not follow"),
        ({"fit": "missing"}, "NameError"),
        ({"fit": "raise SystemExit"}, "SystemExit"),
    ],
)
def test_a_methods_fault_is_named(fault, message, check):
    code, printed = check("method", method_file(**fault))
    assert code == 1
    assert message in printed


def test_a_sound_method_passes(check):
    code, printed = check("method", method_file(extra="log_prob=problem.prior.log_prob"))
    assert (code, printed.count("passed")) == (0, 3)


@pytest.mark.parametrize(
    ("arguments", "value", "message"),
    [
        ("draws, referense", "0", "Did you mean 'reference'"),
        ("draws", "np.nan", "NaN"),
        ("draws", "np.random.default_rng().random()", "different scores"),
        ("draws, reference", "1 / np.abs(draws.mean(0) - reference.mean(0)).sum()", "no worse"),
    ],
)
def test_a_metrics_fault_is_named(arguments, value, message, check):
    source = "import numpy as np\nfrom sbibench.metric import metric\n@metric(ideal=0.0)\n"
    code, printed = check("metric", f"{source}def score({arguments}):\n    return {value}")
    assert code == 1
    assert message in printed


@pytest.mark.parametrize(
    "name",
    [
        "kl",
        "mmd",
        "sbc",
        "coverage",
        "lml_error",
        "true_log_prob",
        "elpd",
        "mean_lml_error",
        "bayes_factor_error",
    ],
)
def test_shipped_metrics_pass(name):
    assert main(["check", "metric", name]) == 0


@pytest.mark.parametrize("name", ["NPE", "mine", "my-method", "../up", "_hidden", "rules", "class"])
def test_new_overwrites_and_hides_nothing(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"methods/mine.py": "# my work"})
    assert main(["new", "method", name]) == 2
    assert [path.read_text() for path in tmp_path.rglob("*.py")] == ["# my work"]
