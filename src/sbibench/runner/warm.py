"""What the server of the jobs' processes imports, so that no job has to."""

import gc

gc.disable()  # importing torch makes many objects, which the collector scans again and again

from sbibench.runner import execute  # noqa: E402, F401
from sbibench.runner.steps import draws, fit, reference, score  # noqa: E402, F401

gc.freeze()
gc.enable()
