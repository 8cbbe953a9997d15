"""Runs a function in a process of its own, so that a crash, a hang or a kill becomes a reason."""

import faulthandler
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

import psutil

from sbibench.errors import describe

TIMEOUT = "timeout"  # the start of such a failure's reason
POLL_SECONDS = 0.2
MAX_REASON_LENGTH, MAX_LOG_BYTES = 1000, 100_000


@dataclass(frozen=True)
class Failure:
    reason: str
    log: str  # the end of what the process printed, and its traceback


def supervised(
    work: Callable[[], None], seconds: float | None = None, megabytes: int | None = None
) -> Failure | None:
    """The limits cover the processes that `work` starts, too. What it prints is passed on."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryFile() as printed:
        child = context.Process(target=_run, args=(work, printed.fileno(), sender))
        child.start()
        process, start, shown, reason, trace = (
            psutil.Process(child.pid),
            time.monotonic(),
            0,
            "",
            "",
        )
        family = {process}
        try:
            while child.is_alive() and not reason:
                child.join(POLL_SECONDS)
                shown += os.write(2, os.pread(printed.fileno(), 2**20, shown))
                with suppress(psutil.Error):
                    family = {process, *process.children(recursive=True)}
                    if megabytes and sum(p.memory_info().rss for p in family) > megabytes * 2**20:
                        reason = f"it took more than the {megabytes:,} MB of `memory_mb`"
                if seconds and time.monotonic() - start > seconds and child.is_alive():
                    reason = f"{TIMEOUT}: it took more than the {seconds:,} s of `timeout_seconds`"
                if receiver.poll():
                    reason, trace = receiver.recv()
        finally:
            _kill(family)
            child.join()
        if not reason and receiver.poll():
            reason, trace = receiver.recv()
        os.write(2, os.pread(printed.fileno(), 2**20, shown))
        if not (reason := reason or (child.exitcode and ending(child.exitcode)) or ""):
            return None
        end = max(os.fstat(printed.fileno()).st_size - MAX_LOG_BYTES, 0)
        log = os.pread(printed.fileno(), MAX_LOG_BYTES, end).decode(errors="replace")
    return Failure(reason, log + trace)


def ending(exit_code: int) -> str:
    """How a process ended, in words."""
    if exit_code > 0:
        return f"it exited with code {exit_code}"
    hint = ", as happens when memory runs out" if exit_code == -signal.SIGKILL else ""
    return f"it was ended by signal {-exit_code} ({signal.strsignal(-exit_code)}){hint}"


def _run(work: Callable[[], None], printed: int, sender: Connection) -> None:
    os.dup2(printed, 1)
    os.dup2(printed, 2)
    faulthandler.enable(2)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        work()
    except BaseException as error:
        sys.stdout.flush()
        sender.send((describe(error)[:MAX_REASON_LENGTH], traceback.format_exc()))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        _kill(set(psutil.Process().children(recursive=True)))
        os._exit(1)


def _kill(processes: set[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
