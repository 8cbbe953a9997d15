"""The `sbibench` command. Each subcommand imports what it needs, so that the others start fast."""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from sbibench import plugins
from sbibench.errors import BenchmarkError, InputError
from sbibench.folders import PACKAGE, PLUGIN_FOLDERS, PROJECT_VARIABLE, project_folder

RUN_OPTIONS = {
    "tasks": "a,b",
    "methods": "a,b",
    "metrics": "a,b",
    "budgets": "1000,10000",
    "seeds": "0,1",
    "observations": "1,2,3",
    "observation_set": "own|sbibm",
    "sbibm_wheel": "FILE",
    "size": "small|full",
    "device": "cpu|cuda",
    "timeout_seconds": "N",
    "memory_mb": "N",
    "out": "DIR",
}
CELL_OPTIONS = ["task", "method", "budget", "seed", "observation"]


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    end = argv.index("--") if "--" in argv else len(argv)
    arguments = _parser().parse_args(argv[:end])
    arguments.snakemake = argv[end + 1 :]
    try:
        return arguments.action(arguments) or 0
    except (BenchmarkError, OSError) as error:
        print(f"sbibench: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "sbibench", description="A benchmark of simulation-based inference."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser(
        "run",
        help="run a grid, and print the top of its leaderboard",
        epilog="Arguments after -- go to Snakemake.",
    )
    source = run.add_mutually_exclusive_group()
    source.add_argument("--preset", metavar="NAME", help="a shipped config (default: quick)")
    source.add_argument("--config", metavar="FILE", type=Path, help="your own config, in YAML")
    for key, example in RUN_OPTIONS.items():
        run.add_argument(f"--{key.replace('_', '-')}", metavar=example, help=f"sets `{key}`")
    run.add_argument("--x-o", metavar="FILE", nargs="+", help="your own observations")
    run.add_argument("--cores", metavar="N", help="jobs at a time (default: all)")
    run.add_argument("--profile", metavar="slurm|DIR", help="a Snakemake profile, for a cluster")
    run.add_argument("--verbose", action="store_true", help="show Snakemake's output too")
    run.set_defaults(action=_run)

    listing = commands.add_parser("list", help="list the tasks, methods, metrics and studies")
    listing.set_defaults(action=_list)

    reference = commands.add_parser("reference", help="make a certified posterior for your data")
    reference.add_argument("task")
    reference.add_argument("--x-o", metavar="FILE", type=Path, required=True, help="your data")
    reference.add_argument("--out", metavar="FILE.npz", type=Path, required=True)
    reference.set_defaults(action=_reference)

    score = commands.add_parser("score", help="score draws made anywhere, and print CSV")
    score.add_argument("samples", type=Path, help="CSV, .npy, .npz, .parquet, .nc or .pt")
    score.add_argument("--reference", metavar="FILE", type=Path, required=True)
    score.add_argument("--metrics", metavar="a,b", default="c2st,mmd", help="default: c2st,mmd")
    score.set_defaults(action=_score)

    report = commands.add_parser("report", help="make tables, figures and a page from runs")
    report.add_argument("runs", metavar="DIR", type=Path, nargs="+", help="folders with scores.csv")
    report.add_argument("--out", metavar="DIR", type=Path, required=True)
    report.add_argument(
        "--published",
        metavar="FILE",
        type=Path,
        nargs="+",
        default=[],
        help="results of Lueckmann et al. (2021), for c2st_sbibm",
    )
    report.add_argument("--brief", action="store_true", help="only what is small enough to commit")
    report.set_defaults(action=_report)
    for command in (run, report):
        command.add_argument(
            "--baselines", action="store_true", help="add the rows of the shipped leaderboard"
        )

    draws = commands.add_parser("draws", help="write a posterior of a run to a file")
    draws.add_argument("run", metavar="DIR", type=Path, help="the run's folder")
    for name in CELL_OPTIONS:
        draws.add_argument(f"--{name}", help="needed only if the run has several")
    draws.add_argument("--out", metavar="FILE", type=Path, required=True, help=".csv, .npz or .nc")
    draws.set_defaults(action=_draws)

    new = commands.add_parser("new", help="write a working example to start your own from")
    check = commands.add_parser("check", help="run a plug-in through its contract")
    for command, action in ((new, _new), (check, _check)):
        command.add_argument("kind", type=str.lower, choices=["task", "method", "metric"])
        command.add_argument("name")
        command.set_defaults(action=action)
    new.add_argument("--external", action="store_true", help="a method as a rule, in any language")
    return parser


def _run(arguments: argparse.Namespace) -> int:
    from sbibench.cli.run import run
    from sbibench.runner.config import complete, grids, overridden, preset_file, read_run_config

    source = arguments.config or (arguments.preset and preset_file(arguments.preset))
    options = {key: value for key in RUN_OPTIONS if (value := getattr(arguments, key)) is not None}
    if arguments.baselines:
        options["baselines"] = True
    given = overridden(read_run_config(source) if source else {}, options)
    if arguments.x_o:
        parts = grids(complete(overridden(given, {"observations": 1})))  # which may be empty
        tasks = sorted({task for grid in parts for task in grid["tasks"]})
        given["observation_files"] = dict.fromkeys(tasks, arguments.x_o)
    return run(
        complete(given), arguments.cores, arguments.profile, arguments.verbose, arguments.snakemake
    )


def _list(arguments: argparse.Namespace) -> None:
    for kind, folder in PLUGIN_FOLDERS.items():
        print(f"{folder}:")
        for name, plugin in plugins.available(kind).items():
            print(f"  {name:25} {plugin.summary}")


def _reference(arguments: argparse.Namespace) -> None:
    if arguments.out.suffix != ".npz":
        raise InputError(f"--out must end in .npz, unlike {arguments.out}.")
    if arguments.out.resolve() == arguments.x_o.resolve():
        raise InputError("--out would overwrite the observation.")
    plugin = plugins.find("task", arguments.task)
    _use_one_thread()
    from sbibench.arrays import stream
    from sbibench.io.storage import Record, save
    from sbibench.io.user_files import read_observation
    from sbibench.named_draws import names_or_numbers
    from sbibench.reference import certified_reference
    from sbibench.reference.likelihood_mass import why_no_evidence

    task = plugins.load_task(plugin.name)
    x_o = read_observation(arguments.x_o, task)
    solution, certificate = certified_reference(task, x_o, stream("reference", plugin.name))
    evidence = {"log_evidence": solution.log_evidence, "log_evidence_se": solution.log_evidence_se}
    summary = "log evidence {log_evidence:.3f} ± {log_evidence_se:.3f}".format(**evidence)
    if reason := why_no_evidence(task):
        evidence, summary = (
            dict.fromkeys(evidence, float("nan")),
            f"no evidence: {reason}",
        )
    facts = {"task": plugin.name, "certificate": vars(certificate)}
    names = names_or_numbers(task.parameter_names, task.prior.dim)
    arrays = {"samples": solution.draws, "parameter_names": names, "x_o": x_o}
    save(arguments.out, Record({**arrays, **evidence}, facts))
    print(f"Wrote {len(solution.draws):,} certified draws to {arguments.out}; {summary}")
    if certificate.misfit > 10:
        print(
            "The task fits these data badly: their best log likelihood is "
            f"{certificate.misfit:.0f} below that of any simulated data.",
            file=sys.stderr,
        )


def _score(arguments: argparse.Namespace) -> None:
    chosen = [plugins.find("metric", name) for name in arguments.metrics.strip(", ").split(",")]
    _use_one_thread()
    from sbibench.plugins.scoring import score_files

    scores = score_files(arguments.samples, arguments.reference, chosen)
    print(
        "metric,value", *(f"{name},{score.value:.6g}" for name, score in scores.items()), sep="\n"
    )
    for name, score in scores.items():
        if score.note:
            print(f"{name}: {score.note}", file=sys.stderr)


def _report(arguments: argparse.Namespace) -> None:
    from sbibench.report import write_merged

    write_merged(
        arguments.runs, arguments.out, arguments.published, arguments.brief, arguments.baselines
    )
    print(f"Wrote the report to {arguments.out}")


def _draws(arguments: argparse.Namespace) -> None:
    from sbibench.report.take_home import write_draws

    print(f"Wrote {write_draws(arguments.run, vars(arguments), arguments.out)} to {arguments.out}")


def _new(arguments: argparse.Namespace) -> None:
    from sbibench.plugins.scaffold import write_example

    kind, name = arguments.kind, arguments.name
    print("Wrote", " and ".join(map(str, write_example(kind, name, arguments.external))))
    print(f"Edit it, then run:\n  sbibench check {kind} {name}\n  sbibench run --{kind}s {name}")


def _check(arguments: argparse.Namespace) -> int:
    from sbibench.checks import FAILED

    plugin = plugins.find(arguments.kind, arguments.name)
    _use_one_thread()
    if plugin.external:
        results = _check_external(plugin.name)
    else:
        checks = importlib.import_module(f"sbibench.checks.{plugin.kind}")
        subject = plugins.load_task(plugin.name) if plugin.kind == "task" else plugin.name
        results = getattr(checks, f"check_{plugin.kind}")(subject)
    for name, result in results.items():
        print(f"{name}: {result}")
    return int(any(result.startswith(FAILED) for result in results.values()))


def _check_external(name: str) -> dict[str, str]:
    from sbibench.checks import RESULTS

    with tempfile.TemporaryDirectory() as folder:
        flags = ["--directory", folder, "--config", f"method={name}", "--cores", "1"]
        flags += [
            "--snakefile",
            str(PACKAGE / "checks/external.smk"),
            "--quiet",
            "rules",
            "progress",
        ]
        os.environ[PROJECT_VARIABLE] = str(project_folder())
        subprocess.call([sys.executable, "-P", "-m", "snakemake", *flags])
        if not Path(folder, RESULTS).exists():
            raise InputError(
                f"The rule of {name} failed, or its `shell:` lacks `{{params.harness}}`."
            )
        return json.loads(Path(folder, RESULTS).read_text())


def _use_one_thread() -> None:
    """The arrays are too small to gain from threads, and results then match the workflow's."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")
