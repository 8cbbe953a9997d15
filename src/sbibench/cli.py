"""The `sbibench` command. Each subcommand imports what it needs, so that the others start fast."""

import argparse
import os
import sys
from pathlib import Path

from sbibench import plugins
from sbibench.errors import BenchmarkError, InputError
from sbibench.folders import PLUGIN_FOLDERS, PROJECT_VARIABLE, WORKFLOW, project_folder

RUN_OPTIONS = {
    "tasks": "a,b",
    "methods": "a,b",
    "metrics": "a,b",
    "budgets": "1000,10000",
    "seeds": "0,1",
    "observations": "1,2,3",
    "observation_set": "own|sbibm",
    "sbibm_wheel": "FILE",
    "device": "cpu|cuda",
    "out": "DIR",
}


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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "sbibench", description="A benchmark of simulation-based inference."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser(
        "run",
        help="run a grid and print its leaderboard",
        epilog="Arguments after -- go to Snakemake.",
    )
    source = run.add_mutually_exclusive_group()
    source.add_argument("--preset", metavar="NAME", help="a shipped config (default: quick)")
    source.add_argument("--config", metavar="FILE", type=Path, help="your own config, in YAML")
    for key, example in RUN_OPTIONS.items():
        run.add_argument(f"--{key.replace('_', '-')}", metavar=example, help=f"sets `{key}`")
    run.add_argument("--cores", metavar="N", default="all", help="jobs at a time (default: all)")
    run.set_defaults(action=_run)

    listing = commands.add_parser("list", help="list the tasks, methods and metrics")
    listing.set_defaults(action=_list)

    reference = commands.add_parser("reference", help="make a certified posterior for your data")
    reference.add_argument("task")
    reference.add_argument("--x-o", metavar="FILE", type=Path, required=True, help="CSV or .npy")
    reference.add_argument("--out", metavar="FILE.npz", type=Path, required=True)
    reference.set_defaults(action=_reference)

    score = commands.add_parser("score", help="score draws made anywhere, and print CSV")
    score.add_argument("samples", type=Path, help="CSV, .npy or .npz, one draw per row")
    score.add_argument("--reference", metavar="FILE", type=Path, required=True)
    score.add_argument("--metrics", metavar="a,b", default="c2st,mmd", help="default: c2st,mmd")
    score.set_defaults(action=_score)

    check = commands.add_parser("check", help="run a task through the contract that all tasks pass")
    check.add_argument("kind", choices=["task"])
    check.add_argument("name")
    check.set_defaults(action=_check)
    return parser


def _run(arguments: argparse.Namespace) -> int:
    import json
    import subprocess
    import tempfile

    from sbibench.config import DEFAULT_PRESET, complete, preset_file, read_config

    source = arguments.config or preset_file(arguments.preset or DEFAULT_PRESET)
    options = {key: value for key in RUN_OPTIONS if (value := getattr(arguments, key)) is not None}
    config = complete({"out": f"results/{source.stem}"} | read_config(source) | options)
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "config.json")).write_text(json.dumps(config))
        command = [
            sys.executable,
            "-P",
            "-m",
            "snakemake",
            "--snakefile",
            str(WORKFLOW / "Snakefile"),
        ]
        command += ["--configfile", str(file), "--cores", arguments.cores]
        # Snakemake's own log then lands in the output folder too.
        command += ["--directory", config["out"], *arguments.snakemake]
        environment = os.environ | {PROJECT_VARIABLE: str(project_folder())}
        return subprocess.run(command, env=environment, check=False).returncode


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
    from sbibench.reference import certified_reference
    from sbibench.storage import Record, save
    from sbibench.user_files import read_observation

    task = plugins.load_task(plugin.name)
    x_o = read_observation(arguments.x_o, task)
    solution, certificate = certified_reference(task, x_o, stream("reference", plugin.name))
    evidence = {"log_evidence": solution.log_evidence, "log_evidence_se": solution.log_evidence_se}
    summary = "log evidence {log_evidence:.3f} ± {log_evidence_se:.3f}".format(**evidence)
    if task.no_evidence:
        evidence, summary = (
            dict.fromkeys(evidence, float("nan")),
            f"no evidence: {task.no_evidence}",
        )
    facts = {"task": plugin.name, "certificate": vars(certificate)}
    save(arguments.out, Record({"samples": solution.draws, "x_o": x_o, **evidence}, facts))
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
    from sbibench.scoring import score_files

    scores = score_files(arguments.samples, arguments.reference, chosen)
    print(
        "metric,value", *(f"{name},{score.value:.6g}" for name, score in scores.items()), sep="\n"
    )
    for name, score in scores.items():
        if score.note:
            print(f"{name}: {score.note}", file=sys.stderr)


def _check(arguments: argparse.Namespace) -> int:
    _use_one_thread()
    from sbibench.contract import check_task

    results = check_task(plugins.load_task(arguments.name))
    for name, result in results.items():
        print(f"{name}: {result}")
    return int(any(result.startswith("FAILED") for result in results.values()))


def _use_one_thread() -> None:
    """The arrays are too small to gain from threads, and results then match the workflow's."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")
