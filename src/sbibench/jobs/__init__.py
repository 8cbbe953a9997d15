"""One module per kind of job. Each has `run(spec)`, which returns the record to store."""

from pathlib import Path
from typing import Any

Spec = dict[str, Any]
# Stands in the place of an observation, for all that is computed over the test pairs.
TEST_PAIRS = "test_pairs"
# Inputs of metrics that take more than a fit's stored draws.
OF_FITS = {"fit", "joint", "rival_fit"}
OF_RIVALS = {"rival_fit", "rival_true_log_evidence"}
TRUTHS = {"test_true_log_evidence", "test_true_loo", "rival_true_log_evidence"}
SCORES, RUNS = "scores.csv", "runs.csv"
LEADERBOARD, CONFIG = "tables/leaderboard.md", "tables/config.json"
MANIFEST, PAGE = "tables/manifest.json", "index.html"
TABLES = [SCORES, RUNS, LEADERBOARD, CONFIG]
REPORT_NAMES = [SCORES, RUNS, PAGE, "tables", "figures", "study"]
SCRATCH = Path("arrays/scratch")  # where external methods work
# Marks a run's folder, and lists the further files that the last report wrote into it.
FIGURE_LIST = Path("arrays/figures.txt")


def score_folder(fit: str) -> Path:
    """Where the scores of this fit are, with those of its earlier versions."""
    return Path("arrays/score", fit.removeprefix("arrays/fit/").rsplit(".", 2)[0])


def log_file(output: str) -> Path:
    """Exists only if the job's last attempt failed or is going on. Its first line is the reason."""
    return Path("logs", output.removeprefix("arrays/")).with_suffix(".log")
