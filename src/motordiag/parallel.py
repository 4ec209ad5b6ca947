"""Independent jobs on all local cores, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from time import perf_counter

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from motordiag.errors import MotordiagError

CONNECT_TIMEOUT_S = 5
# Starting worker processes takes about this long, so shorter work stays in this process.
POOL_STARTUP_S = 4

type Executor[Job, Result] = Callable[[Callable[[Job], Result], Sequence[Job]], Iterator[Result]]


def map_on_cores[Job, Result](
    function: Callable[[Job], Result], jobs: Sequence[Job]
) -> Iterator[Result]:
    """Yield `function(job)` in order, from a process pool once the remaining jobs justify one."""
    elapsed_s = 0.0
    for index, job in enumerate(jobs):
        remaining = len(jobs) - index
        if remaining > 1 and elapsed_s > 0.5 and elapsed_s / index * remaining > 2 * POOL_STARTUP_S:
            import joblib

            pool = joblib.Parallel(n_jobs=-1, return_as="generator")
            yield from pool(joblib.delayed(function)(job) for job in jobs[index:])
            return
        start = perf_counter()
        result = function(job)
        elapsed_s += perf_counter() - start
        yield result


def map_within_memory[Job, Result](
    function: Callable[[Job], Result], jobs: Sequence[Job], *, job_bytes: float
) -> Iterator[Result]:
    """Yield `function(job)` in order, from as many processes as cores and free memory allow.

    `job_bytes` is a job's peak memory. The thread count of a job, which decides the order of its
    sums, depends only on the numbers of cores and jobs, so free memory never changes a result.
    """
    import psutil
    from joblib import cpu_count
    from joblib.externals.loky import get_reusable_executor

    worker_count = min(cpu_count(), len(jobs))
    if worker_count == 1:
        return map(function, jobs)
    thread_count = str(cpu_count() // worker_count)
    variables = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS")
    environment = dict.fromkeys(variables, thread_count) | {"TF_NUM_INTEROP_THREADS": "1"}
    worker_count = max(1, min(worker_count, int(psutil.virtual_memory().available // job_bytes)))
    results: Iterator[Result] = get_reusable_executor(worker_count, env=environment).map(
        function, jobs
    )
    return results


def map_parallel[Job, Result](
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    label: str,
    *,
    executor: Executor[Job, Result] = map_on_cores,
) -> Iterator[Result]:
    """Yield `function(job)` for each job, in order, with a progress bar on a terminal.

    The jobs run on the Dask cluster at MOTORDIAG_SCHEDULER if that is set, else on `executor`.
    """
    address = os.environ.get("MOTORDIAG_SCHEDULER")
    results = _map_on_cluster(function, jobs, address) if address else executor(function, jobs)
    # Workers have one BLAS thread, and sums must not depend on where a job runs.
    with threadpool_limits(1, "blas"):
        yield from tqdm(results, desc=label, total=len(jobs), disable=None, leave=False)


def _map_on_cluster[Job, Result](
    function: Callable[[Job], Result], jobs: Sequence[Job], address: str
) -> Iterator[Result]:
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MotordiagError(
            f"MOTORDIAG_SCHEDULER: no Dask scheduler answers at {address}. "
            "Start one there, or unset the variable to use this machine's cores."
        ) from error
    with client:
        futures = (client.submit(function, job, pure=False) for job in jobs)
        # A bounded queue keeps finished results from accumulating on the workers.
        queue = list(islice(futures, 4 * max(1, sum(client.nthreads().values()))))
        while queue:
            yield queue.pop(0).result()
            queue.extend(islice(futures, 1))
