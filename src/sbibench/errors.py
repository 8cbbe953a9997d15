"""Errors whose message is meant for the user."""

import difflib
import signal
from collections.abc import Iterable


class BenchmarkError(Exception):
    """Printed as one message, without a traceback."""


class InputError(BenchmarkError, ValueError):
    """A config, file, name or array that cannot be used."""


class InferenceError(BenchmarkError, RuntimeError):
    """Training, sampling or certification that did not succeed."""


class NotApplicable(BenchmarkError):
    """A method or metric that has no meaning in this case. It is a result, not a failure."""


def describe(error: BaseException) -> str:
    """One line. An unforeseen error needs its type to be understood."""
    text = str(error) if isinstance(error, BenchmarkError) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())


def ending(exit_code: int) -> str:
    """How a process ended, in words."""
    if exit_code > 0:
        return f"it exited with code {exit_code}"
    hint = ", as happens when memory runs out" if exit_code == -signal.SIGKILL else ""
    return f"it was ended by signal {-exit_code} ({signal.strsignal(-exit_code)}){hint}"


def spelling(name: object) -> str:
    """The same for names that differ only in letter case, or in `-` against `_`."""
    return str(name).strip().lower().replace("-", "_")


def choose(what: str, name: object, choices: Iterable[str]) -> str:
    """The choice that `name` means, in any letter case, or an error that lists the choices."""
    choices = list(dict.fromkeys(choices))
    if name in choices:
        return str(name)
    if len(meant := [choice for choice in choices if spelling(choice) == spelling(name)]) == 1:
        return meant[0]
    spelled = {spelling(choice): choice for choice in choices}
    close = difflib.get_close_matches(spelling(name), spelled, n=1)
    hint = f" Did you mean {spelled[close[0]]!r}?" if close else ""
    listed = ", ".join(choices) or "none"
    raise InputError(f"Unknown {what} {name!r}.{hint} Valid choices: {listed}.")
