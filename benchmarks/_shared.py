"""What the benchmarks share. Import it first: it limits every library to one thread."""

import os

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

from tabulate import tabulate

from sbibench.arrays import stream
from sbibench.plugins import find, load_task

STANDARD_TASKS = [
    "gaussian_linear", "gaussian_linear_uniform", "gaussian_mixture", "two_moons", "slcp",
    "slcp_distractors", "bernoulli_glm", "bernoulli_glm_raw", "sir", "lotka_volterra",
]  # fmt: skip


def timed(function, *args, **kwargs):
    """The result, and the processor seconds that it took."""
    start = time.process_time()
    return function(*args, **kwargs), time.process_time() - start


def isolated(function, *args):
    """The result and the peak memory in MB, from a fresh process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *args).result()


def _with_peak(function, *args):
    result = function(*args)
    with open("/proc/self/status") as status:  # noqa: PTH123
        return result, next(int(line.split()[1]) for line in status if "VmHWM" in line) / 1024


def score(metric, *args):
    """The value and the seconds, without the import."""
    result, seconds = timed(find("metric", metric).load(), *args)
    return result.value, seconds


def fitted(method, task_name, budget, x_o=None, **settings):
    """Every method gets the same simulations."""
    # Here, so that torch does not count towards the memory of benchmarks that do without it.
    from sbibench.harness import fit_method
    from sbibench.method import Simulations

    task = load_task(task_name)
    simulations = Simulations.from_prior(task, budget, stream("benchmark", task_name, budget))
    find("method", method).load()
    rng = stream("benchmark", method)
    return timed(fit_method, method, task, simulations, rng, x_o, **settings)


def fresh_observations(task_name, count):
    """No preset reports these."""
    return load_task(task_name).successful_pairs(
        count, stream("benchmark observations", task_name)
    )[1]


def show(rows, headers, floatfmt=".3g"):
    print(
        tabulate(
            rows, headers, "pipe", floatfmt=floatfmt, showindex=headers != "keys" and "default"
        ),
        end="\n\n",
        flush=True,
    )
