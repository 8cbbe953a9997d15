"""`sbibench run`: Snakemake in this process, with its own output kept in a log."""

import gc
import io
import json
import os
import sys
from contextlib import nullcontext, redirect_stderr
from pathlib import Path
from typing import Any

from sbibench.cli import launch
from sbibench.cli.console import print_summary, say
from sbibench.folders import PROJECT_VARIABLE, WORKFLOW, project_folder
from sbibench.io import layout
from sbibench.io.digests import digest
from sbibench.io.storage import atomically
from sbibench.runner.execute import warm_up


def run(
    config: dict[str, Any], cores: str | None, profile: str | None, verbose: bool, passed: list[str]
) -> int:
    """`passed` goes to Snakemake, and may ask for something other than a run."""
    os.environ[PROJECT_VARIABLE], folder = str(project_folder()), Path(config["out"])
    if not passed:
        if not profile:
            warm_up(config)  # while Snakemake loads
        launch.discard_damaged(folder)
    # In the output folder, where a cluster's nodes can read it.
    file = folder / f".snakemake/config.{digest(config)}.json"
    with atomically(file) as partial:
        partial.write_text(json.dumps(config))
    flags = ["--snakefile", WORKFLOW / "Snakefile", "--configfile", file, "--directory", folder]
    flags += ["--workflow-profile", WORKFLOW / "profiles/default"]
    if cores or not profile:
        flags += ["--cores", cores or "all"]
    if profile:
        shipped = WORKFLOW / "profiles" / profile
        flags += ["--profile", shipped if shipped.is_dir() else Path(profile).resolve()]

    printed = io.StringIO()
    with nullcontext() if verbose else redirect_stderr(printed):
        ending = _snakemake([*map(str, flags), *passed])
    gc.freeze()  # or Python takes half a second to unload the libraries
    if launch.Run.has_started:
        if not verbose:
            (folder / layout.SNAKEMAKE_LOG).write_text(printed.getvalue(), "utf-8")
    elif passed or ending == 1:
        sys.stderr.write(printed.getvalue())
        ending = "sbibench: Snakemake stopped with the error above." if ending == 1 else ending
    elif not ending:
        say("Nothing to be done: all results are current.")
        print_summary(folder)
    if isinstance(ending, str):
        say(ending)
        return 1
    return ending or 0


def _snakemake(flags: list[str]) -> str | int | None:
    """Its exit code, or the message of ours that it ends with."""
    from snakemake.cli import main

    try:
        main(flags)
    except SystemExit as ending:
        return ending.code
    return 0
