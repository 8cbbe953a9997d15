"""`everyday_use.py` on the lowest versions that `pyproject.toml` allows, and on the newest.

SBIBENCH_VERSION_ENVS names a folder that keeps the two environments between runs.
SBIBENCH_NEWEST_PYTHON names the newest one's Python, by its version or its path.
"""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

CHECKOUT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
PROJECT = PYPROJECT["project"]


def lower_bound(specifiers):
    (bound,) = (each.version for each in specifiers if each.operator == ">=")
    return bound


def write_lowest(path, requirements):
    """Exact pins, since a resolver would quietly pass over a bound that cannot be installed."""
    pins = (
        f"{each.name}=={lower_bound(each.specifier)}" for each in map(Requirement, requirements)
    )
    path.write_text("\n".join(pins))
    return path


def run(*command, folder=CHECKOUT):
    # uv compiles nothing, so without a cache of bytecode each job would compile torch anew.
    unwanted = {"PYTHONPATH", "PYTHONDONTWRITEBYTECODE"}
    environment = {key: value for key, value in os.environ.items() if key not in unwanted}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, f"{result.stdout}\n{result.stderr}"


def install(name, python, tmp_path, *options):
    """The checkout, in the environment of that name. Returns the environment's Python."""
    folder = Path(os.environ.get("SBIBENCH_VERSION_ENVS", tmp_path)).absolute() / name
    uv = sys.executable, "-m", "uv"
    run(*uv, "venv", "--allow-existing", "--no-project", "--python", python, folder)
    run(
        *uv, "pip", "install", "--python", folder, "--exact", "--upgrade", *options,
        "--reinstall-package", "sbibench", ".", "pytest",
    )  # fmt: skip
    return folder / "bin/python"


def exercise(python, tmp_path):
    digests = "tests/test_code_versions.py::test_a_digest_is_the_same_under_every_python"
    tests = CHECKOUT / "tests/everyday_use.py", CHECKOUT / digests
    options = "--noconftest", "--basetemp", tmp_path / "work"
    run(python, "-m", "pytest", *tests, *options, folder=tmp_path)


@pytest.mark.slow
def test_the_lowest_versions_work(tmp_path):
    pins = write_lowest(tmp_path / "pins.txt", PROJECT["dependencies"])
    build_pins = write_lowest(tmp_path / "build.txt", PYPROJECT["build-system"]["requires"])
    python = lower_bound(SpecifierSet(PROJECT["requires-python"]))
    options = "--constraints", pins, "--build-constraints", build_pins
    exercise(install("lowest", python, tmp_path, *options), tmp_path)


@pytest.mark.slow
def test_the_newest_versions_work(tmp_path):
    python = os.environ.get("SBIBENCH_NEWEST_PYTHON", sys.executable)
    exercise(install("newest", python, tmp_path), tmp_path)


def test_the_pinned_versions_are_among_those_allowed():
    lines = (CHECKOUT / "constraints.txt").read_text().splitlines()
    pinned = dict(line.lower().split("==") for line in lines if not line.startswith("#"))
    for library in map(Requirement, PROJECT["dependencies"]):
        assert pinned[library.name.lower()] in library.specifier, library
        assert lower_bound(library.specifier), library
