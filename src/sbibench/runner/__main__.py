"""The harness of a method that is a rule: `python -m sbibench.runner ORDER COMMAND…`."""

import json
import os
import sys

from sbibench.errors import BenchmarkError, InferenceError
from sbibench.runner.execute import CHANGED, run_batch
from sbibench.runner.plan import Plan

if __name__ == "__main__":
    config, task, method, output, *outputs = json.loads(sys.argv[1])
    try:
        jobs = Plan(config, (task, method)).jobs
        if not jobs.keys() >= set(outputs):
            raise InferenceError(CHANGED)
        threads = int(os.environ.get("OMP_NUM_THREADS", 1))  # Snakemake sets it
        run_batch([jobs[path] for path in outputs], output, config, threads, sys.argv[2:])
    except (BenchmarkError, OSError) as error:
        sys.exit(f"sbibench: {error}")
