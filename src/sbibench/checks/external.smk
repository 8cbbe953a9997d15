"""Runs one external method's rule, with the check in the place of the harness."""

import shlex
import sys
from types import SimpleNamespace

from sbibench.checks import RESULTS
from sbibench.cli import launch
from sbibench.plugins import find

plugin = find("method", config["method"])
harness = shlex.join([sys.executable, "-P", "-m", "sbibench.checks.method", plugin.name])


def external_method(**declared):
    code = str(plugin.path.with_suffix(""))
    params = {"harness": lambda wildcards: harness, "code": lambda wildcards: code}
    return SimpleNamespace(input=[], output=RESULTS, log="check.log", params=params, resources={})


rule check:
    input:
        RESULTS,


include: plugin.path


launch.use_conda_if_needed(workflow)
