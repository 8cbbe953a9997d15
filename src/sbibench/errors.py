"""Errors whose message is meant for the user."""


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
