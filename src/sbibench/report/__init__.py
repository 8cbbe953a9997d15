"""Tables and figures of a run."""

import json

from sbibench.jobs import CONFIG, LEADERBOARD, RUNS, SCORES
from sbibench.report.figures import write_figures
from sbibench.report.leaderboard import leaderboard
from sbibench.report.results import SCORE_COLUMNS, Results
from sbibench.storage import atomically


def write_report(results: Results) -> None:
    """Covers the whole plan. What is missing from the run's folder is reported as failed."""
    plan, folder = results.plan, results.folder
    texts = {
        SCORES: results.scores[SCORE_COLUMNS].to_csv(index=False),
        RUNS: results.runs.to_csv(index=False),
        LEADERBOARD: leaderboard(results),
        CONFIG: json.dumps(plan.config, indent=2),
    }
    write_figures(results, folder)
    for name, text in texts.items():
        with atomically(folder / name) as partial:
            partial.write_text(text, "utf-8", newline="")
