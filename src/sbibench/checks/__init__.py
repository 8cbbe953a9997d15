"""The contracts that plug-ins pass, as `sbibench check` applies them."""

import traceback
from collections.abc import Callable, Mapping

from sbibench.errors import BenchmarkError, NotApplicable, describe

FAILED = "FAILED"
RESULTS = "checked.json"  # of an external method, whose check runs inside its rule


class Violation(BenchmarkError):
    """The message names the fault."""


def run_checks(checks: Mapping[str, Callable[[], None]]) -> dict[str, str]:
    """By check: "passed", "skipped: reason" or "FAILED: fault". The rest build on the first."""
    first = next(iter(checks))
    results = dict.fromkeys(checks, f"skipped: it needs the check of {first} to pass")
    for name, check in checks.items():
        try:
            check()
            results[name] = "passed"
        except NotApplicable as reason:
            results[name] = f"skipped: {reason}"
        except (Exception, SystemExit) as fault:
            results[name] = f"{FAILED}: {describe(fault)}"
            if not isinstance(fault, BenchmarkError):
                traceback.print_exc()
        if name == first and results[name] != "passed":
            break
    return results
