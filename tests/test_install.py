"""The package as users get it, and the manual's commands as they are written."""

import os
import re
import subprocess
import sys
import sysconfig
import venv

import pytest

from sbibench.folders import WORKFLOW


def install(folder, requirement):
    """Into an environment that borrows this one's libraries, but not its sbibench."""
    venv.create(folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--quiet"]
    (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    subprocess.run(
        [*pip, "--no-deps", "--no-build-isolation", "--ignore-installed", requirement], check=True
    )
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    return environment | {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}


def shell(command, folder, environment):
    result = subprocess.run(
        command, shell=True, cwd=folder, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, f"{command}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", (WORKFLOW / page).read_text(), re.DOTALL)
    return "".join(blocks).splitlines()


def test_the_wheel_runs_the_readme_and_the_tutorial(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, WORKFLOW]
    subprocess.run(build, check=True, capture_output=True)  # the sdist, and the wheel from that
    environment = install(tmp_path / "env", next(tmp_path.glob("*.whl")))
    (folder := tmp_path / "my work").mkdir()
    where = shell("python -c 'import sbibench; print(sbibench.__file__)'", folder, environment)
    assert where.startswith(str(tmp_path / "env"))

    printed = [shell(line, folder, environment) for line in commands("docs/tutorial.md")]
    first, second = (text for text in printed if "# Leaderboard" in text)
    assert re.search(r"\| npe +\| +\*\*0\.[56]\d\d\*\* .*\n\| mine +\| +0\.[89]\d\d ", first)
    assert re.search(r"\| mine +\| +\d.*\n\| theirs +\| +\d", second)

    readme = (WORKFLOW / "README.md").read_text()
    name, code = re.search(r"```python\n# (\S+)\n(.*?)```", readme, re.DOTALL).groups()
    (folder / name).write_text(code)
    for line in commands("README.md"):
        if line.startswith("make"):  # CI is `make test`, and `make quick` takes minutes
            shell(f"make --dry-run{line.removeprefix('make')}", WORKFLOW, environment)
        else:
            # A task that needs no download of the published observations.
            offline = " --tasks projectile --observation-set own --observations 1 --seeds 0"
            printed = shell(line + offline * ("--baselines" in line), folder, environment)
    assert "| nearest" in printed
    assert "| snle" in printed


@pytest.mark.slow
def test_a_git_url_installs(tmp_path):
    environment = install(tmp_path / "env", f"git+{WORKFLOW.as_uri()}")
    (folder := tmp_path / "my work").mkdir()
    printed = [shell(line, folder, environment) for line in commands("docs/tutorial.md")[:3]]
    assert "| mine" in printed[-1]
    assert "| npe" in printed[-1]
