"""Runs a function in a process of its own, so that a crash, a hang or a kill becomes a reason.

The processes are forked from a server that has imported the libraries, which takes seconds.
"""

import faulthandler
import multiprocessing
import multiprocessing.forkserver
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from sbibench.errors import describe, ending
from sbibench.io.storage import Status

POLL_SECONDS = 0.2
MAX_REASON_LENGTH = 1000
THREAD_VARIABLES = ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"]
interrupted = threading.Event()


@dataclass(frozen=True)
class Failure:
    note: str
    status: Status = Status.FAILED


def start_server(libraries: list[str]) -> None:
    """Returns at once, and does nothing if the server is there."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    multiprocessing.set_forkserver_preload(["sbibench.runner.warm", *libraries])
    multiprocessing.forkserver.ensure_running()


def supervised(
    work: Callable[[], None],
    log: Path,
    seconds: float | None = None,
    megabytes: int | None = None,
    threads: int = 1,
) -> Failure | None:
    """The limits cover the processes that `work` starts, too. What it prints goes to `log`."""
    start_server([])
    context = multiprocessing.get_context("forkserver")
    receiver, sender = context.Pipe(duplex=False)
    log.parent.mkdir(parents=True, exist_ok=True)
    child = context.Process(target=_run, args=(work, log.absolute(), threads, sender))
    child.start()
    start, failure, family = time.monotonic(), None, set()
    try:
        while not failure and not interrupted.is_set():
            child.join(POLL_SECONDS)
            if receiver.poll():
                failure = receiver.recv()
            elif not child.is_alive():
                failure = Failure(ending(child.exitcode)) if child.exitcode else None
                break
            with suppress(psutil.Error):
                family = {process := psutil.Process(child.pid), *process.children(recursive=True)}
                if megabytes and sum(p.memory_info().rss for p in family) > megabytes * 2**20:
                    failure = Failure(f"it took more than the {megabytes:,} MB of `memory_mb`")
            if seconds and time.monotonic() - start > seconds:
                note = f"it took more than the {seconds:,} s of `timeout_seconds`"
                failure = Failure(note, Status.TIMEOUT)
    finally:
        _kill(family)
        child.kill()
        child.join()
    if interrupted.is_set() or child.exitcode == -signal.SIGINT:
        raise InterruptedError
    return failure


def failure_of(error: BaseException) -> Failure:
    """Also prints its traceback."""
    sys.stdout.flush()
    traceback.print_exception(error)
    return Failure(describe(error)[:MAX_REASON_LENGTH])


def _run(work: Callable[[], None], log: Path, threads: int, sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    multiprocessing.set_start_method(None, force=True)  # as in any script, for users' code
    try:
        with log.open("w") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        faulthandler.enable(2)
        threading.Thread(target=_end_with_parent, daemon=True).start()
        if threads > 1:
            _use_threads(threads)
        work()
    except BaseException as error:
        sender.send(failure_of(error))


def _use_threads(threads: int) -> None:
    import threadpoolctl
    import torch

    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
    threadpoolctl.threadpool_limits(threads)
    torch.set_num_threads(threads)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        _kill(set(psutil.Process().children(recursive=True)))
        os._exit(1)


def _kill(processes: set[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
