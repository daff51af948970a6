"""Where a sweep's trials run: in processes on this machine, or on a Dask cluster."""

import gc
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import TypeVar

import joblib
from joblib.externals.loky import ProcessPoolExecutor

from armlearn.errors import InputError, MissingExtraError

Task = TypeVar("Task")
Result = TypeVar("Result")
# For each process.
FEW_TASKS = 8
CONNECT_SECONDS = 10


class Workers:
    """`jobs` processes, or -1 for one per core, but at most `most`. This process is one of them.

    The others start at once, so that they load the libraries while this one does.
    """

    def __init__(self, jobs: int, most: int) -> None:
        self._others = min(joblib.effective_n_jobs(jobs), most) - 1
        if self._others:
            self._pool = ProcessPoolExecutor(self._others, initializer=_prepare)
            self._pool.submit(int)

    def finished(
        self, run: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> Generator[Result, None, None]:
        """Each task's result, in no set order."""
        if not self._others:
            yield from map(run, tasks)
            return
        # Tasks wait with these threads, from which one can still be taken back. A second thread for
        # each worker hides the handover, but would share a few tasks unevenly.
        many = len(tasks) > FEW_TASKS * (self._others + 1)
        threads = ThreadPoolExecutor(self._others * (2 if many else 1))

        def elsewhere(task: Task) -> Result:
            result: Result = self._pool.submit(run, task).result()
            return result

        try:
            line = deque((threads.submit(elsewhere, task), task) for task in tasks)
            while line:
                if not line[0][0].done() and line[-1][0].cancel():
                    yield run(line.pop()[1])
                else:
                    yield line.popleft()[0].result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def close(self) -> None:
        if self._others:
            self._pool.shutdown(kill_workers=True)


class Cluster:
    """The workers of the Dask scheduler at `address`."""

    def __init__(self, address: str, jobs: int) -> None:
        self._address, self._jobs = address, jobs

    def finished(
        self, run: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> Generator[Result, None, None]:
        try:
            from distributed import Client
        except ImportError:
            raise MissingExtraError("--cluster", "cluster") from None
        try:
            client = Client(self._address, timeout=CONNECT_SECONDS)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {self._address}: {error}") from None
        with client, joblib.parallel_config(backend="dask"):
            parallel = joblib.Parallel(self._jobs, return_as="generator_unordered", batch_size=1)
            yield from parallel(map(joblib.delayed(run), tasks))


def _prepare() -> None:
    # Workers collect garbage between trials, and need not search the libraries for it.
    gc.disable()
    import_module("armlearn.benchmark.sweep")
    gc.freeze()
    gc.enable()
