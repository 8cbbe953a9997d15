"""Where things are in a run's folder. All paths are relative to it."""

from pathlib import Path

SCORES, RUNS, PAGE = "scores.csv", "runs.csv", "index.html"
LEADERBOARD, CONFIG = "tables/leaderboard.md", "tables/config.json"
MANIFEST = "tables/manifest.json"
TABLES = [SCORES, RUNS, LEADERBOARD, CONFIG]
REPORT_NAMES = [SCORES, RUNS, PAGE, "tables", "figures", "study"]

ARRAYS, LOGS = "arrays", "logs"
LOCK = "arrays/lock"
REPORT_FILES = "arrays/figures.txt"  # what the last report wrote; it also marks a run's folder
REPORTED = "arrays/report.{version}.json"  # which plan the tables are of
READS = "arrays/reads"  # per result, the further files that its job has read
SNAKEMAKE_LOG = "logs/snakemake.log"
REPORT_LOG = "logs/report.log"

# Stands in the place of an observation, for all that is computed over the test pairs.
TEST_PAIRS = "test_pairs"

# A result's version is a digest of all that goes into it, so a file that exists is current.
PUBLISHED = "arrays/sbibm.{version}.npz"
OBSERVATIONS = "arrays/{task}/observations.{version}.npz"
REFERENCE = "arrays/{task}/reference-{observation}.{version}.npz"
SIMULATIONS = "arrays/{task}/simulations-budget{budget}-seed{seed}.{version}.npz"
PAIRS = "arrays/{task}/test_pairs-seed{seed}.{version}.npz"
TRUTHS = "arrays/{task}/truths-{quantity}-seed{seed}.{version}.npz"
# All that derives from a fit or from its draws lies in their folder.
CELL = "arrays/{task}/{method}/budget{budget}/seed{seed}"
FIT = CELL + "/fit.{version}.npz"
SEQUENTIAL_FIT = CELL + "/{observation}/fit.{version}.npz"
DRAWS = CELL + "/{observation}/draws.{version}.npz"
SCORE = CELL + "/{observation}/score-{metric}.{version}.npz"
FIT_OR_DRAWS = CELL + "/{step}.{version}.npz"
WILDCARDS = {
    **dict.fromkeys(["task", "method", "metric", "observation", "quantity"], "[^/.]+"),
    **dict.fromkeys(["budget", "seed"], r"\d+"),
    "step": "([^/.]+/)?(fit|draws)",
    "version": "[0-9a-f]{12}",
}


def log_file(output: str) -> str:
    return LOGS + output.removeprefix(ARRAYS).removesuffix(".npz") + ".log"


def status_file(output: str) -> Path:
    """Exists only if the job has failed in the latest run."""
    return Path(log_file(output)).with_suffix(".status")


def reads_file(version: str) -> str:
    return f"{READS}/{version}.json"


def version_of(output: str) -> str:
    return output.rsplit(".", 2)[1]


def label_of(output: str) -> str:
    """For people."""
    return output.removeprefix(f"{ARRAYS}/").rsplit(".", 2)[0]


def run_folder(result: Path) -> Path | None:
    """Of the run that this file is a result of."""
    return next((path.parent for path in result.absolute().parents if path.name == ARRAYS), None)
