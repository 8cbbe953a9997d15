"""What a run prints: one progress bar, failures as they happen, and a summary of one screen."""

import sys
import threading
import time
from pathlib import Path

from tqdm import tqdm

from sbibench.io import layout
from sbibench.io.storage import Status
from sbibench.runner.execute import outcome_of
from sbibench.runner.jobs import Draws, Fit, Job

SCREEN_LINES, MAX_SHOWN_FAILURES = 40, 20
POLL_SECONDS, LOG_SECONDS = 0.3, 60


def say(text: str) -> None:
    """Past the redirection that keeps Snakemake's output in its log."""
    tqdm.write(text, sys.__stderr__)


class Monitor:
    """It watches the run's folder, so that it also sees a cluster's jobs."""

    def __init__(self, jobs: list[Job], folder: Path) -> None:
        self.folder = folder
        self.open = [job for job in jobs if not (folder / job.output).exists()]
        self.size = len(self.open)
        self.lost: set[Job] = set()
        self.notes: set[str] = set()
        self.bar = tqdm(
            total=sum(map(_effort, self.open)), file=sys.__stderr__, leave=False, smoothing=0,
            bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed}, about {remaining} left",
            mininterval=POLL_SECONDS if sys.__stderr__ and sys.__stderr__.isatty() else LOG_SECONDS,
            miniters=0, disable=not self.open, desc=f"0 of {self.size:,} jobs",
        )  # fmt: skip
        self.is_over = threading.Event()
        self.thread = threading.Thread(target=self._watch, daemon=True)
        self.thread.start()

    def close(self) -> None:
        self.is_over.set()
        self.thread.join()
        self._poll()
        self.bar.close()

    def _watch(self) -> None:
        took = 0.0
        while not self.is_over.wait(max(POLL_SECONDS, 30 * took)):
            start = time.thread_time()
            self._poll()
            took = time.thread_time() - start

    def _poll(self) -> None:
        still_open, done = [], 0.0
        for job in self.open:
            if self.lost.intersection(job.inputs):
                self.lost.add(job)
            elif not (outcome := outcome_of(job, self.folder)):
                still_open.append(job)
                continue
            elif outcome.status in (Status.FAILED, Status.TIMEOUT):
                self.lost.add(job)
                self._show(job, outcome.note)
            done += _effort(job)
        self.open = still_open
        self.bar.desc = f"{self.size - len(self.open):,} of {self.size:,} jobs"
        self.bar.update(done)

    def _show(self, job: Job, note: str) -> None:
        if note not in self.notes and len(self.notes) < MAX_SHOWN_FAILURES:
            say(f"{layout.label_of(job.output)} failed. {note}")
        self.notes.add(note)


def _effort(job: Job) -> int:
    """Roughly in seconds, for the suite's own methods."""
    if isinstance(job, Fit):
        return 1 + round(job.num_fits * (3 if job.data else 1) * job.budget**0.5 / 8)
    return 10 if isinstance(job, Draws) and job.observation == layout.TEST_PAIRS else 1


def print_summary(folder: Path) -> None:
    """The first tables of the leaderboard, as many as fit."""
    if not (folder / layout.LEADERBOARD).exists():
        return
    shown, *sections = (folder / layout.LEADERBOARD).read_text("utf-8").split("\n## ")
    while sections and (shown + sections[0]).count("\n") < SCREEN_LINES:
        shown += f"\n## {sections.pop(0)}"
    if sections and "\n## " not in shown:
        shown += "\n".join(f"\n## {sections[0]}".splitlines()[:SCREEN_LINES]) + "\n…\n"
    print(shown)
    if sections:
        print(f"The rest is in {layout.LEADERBOARD}.")
    names = f"{layout.PAGE}, {layout.SCORES}, {layout.RUNS}, tables/ and figures/"
    print(f"Results are in {folder}: {names}", flush=True)
