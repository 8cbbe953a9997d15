"""Runs one job of the workflow, from inside the run's folder: `python -m sbibench.jobs SPEC`."""

import importlib
import json
import os
import sys
import traceback
from pathlib import Path

from sbibench.errors import BenchmarkError, InferenceError, NotApplicable
from sbibench.jobs import Spec, log_file
from sbibench.progress import LABEL_VARIABLE
from sbibench.source import content_digest, fingerprint
from sbibench.storage import Record, atomically, save


def _check_unchanged(spec: Spec) -> None:
    """A result must not be stored under the digest of other code or data."""
    code_changed = "modules" in spec and fingerprint(*spec["modules"]) != spec["fingerprint"]
    if code_changed or ("file" in spec and content_digest(Path(spec["file"])) != spec["content"]):
        raise InferenceError("Its code or data changed after the run had started. Run again.")


def main(spec: Spec) -> int:
    output, log = Path(spec["output"]), log_file(spec["output"])
    label = os.environ[LABEL_VARIABLE] = spec["output"].removeprefix("arrays/").rsplit(".", 2)[0]
    log.unlink(missing_ok=True)
    try:
        _check_unchanged(spec)
        try:
            record = importlib.import_module(f"sbibench.jobs.{spec['kind']}").run(spec)
        except NotApplicable as error:
            record = Record(facts={"not_applicable": str(error)})
        save(output, record)
    except Exception as error:
        cause = (
            str(error) if isinstance(error, BenchmarkError) else f"{type(error).__name__}: {error}"
        )
        reason = f"{spec['kind']}: {' '.join(cause.split())}"
        with atomically(log) as partial:
            partial.write_text(f"{reason}\n\n{traceback.format_exc()}", "utf-8")
        print(f"{label} failed: {cause}\nThe traceback is in {log.resolve()}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(json.loads(sys.argv[1])))
