"""Models × strategies × seeds, in parallel on this machine or on a Dask cluster."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import joblib
from threadpoolctl import threadpool_limits

from armlearn.benchmark.trials import PoolProblem, RigProblem
from armlearn.files import write_whole, writing
from armlearn.live.scoring import Curve

Problem = RigProblem | PoolProblem


class TrialKey(NamedTuple):
    model: str
    strategy: str
    seed: int


def sweep(
    problem: Problem,
    trials: Sequence[TrialKey],
    budget: int,
    workers: Executor | None,
    *,
    cache: Path,
    inputs: object = None,
    on_done: Callable[[], None] = lambda: None,
) -> dict[TrialKey, Curve]:
    """Each trial's curve. One found in `cache` is not run again, and each new one is saved there.

    Without `workers` they run in this process.
    `inputs` stands for what else the results depend on, such as the content of files.
    """
    with writing(cache):
        cache.mkdir(parents=True, exist_ok=True)
    shared = joblib.hash((problem, inputs, budget, version("armlearn")))
    files = {trial: cache / f"{joblib.hash((shared, repr(trial)))}.json" for trial in trials}
    curves = {}
    for trial in trials:
        if files[trial].exists():
            curves[trial] = Curve(**json.loads(files[trial].read_bytes()))
            on_done()
    run = partial(_run, problem, budget)
    waiting = [trial for trial in trials if trial not in curves]
    finished: Iterator[tuple[TrialKey, Curve]] = map(run, waiting)
    if workers is not None:
        futures = [workers.submit(run, trial) for trial in waiting]
        finished = (future.result() for future in as_completed(futures))
    for trial, curve in finished:
        write_whole(files[trial], json.dumps(asdict(curve)).encode())
        curves[trial] = curve
        on_done()
    return {trial: curves[trial] for trial in trials}


def _run(problem: Problem, budget: int, trial: TrialKey) -> tuple[TrialKey, Curve]:
    # One thread each, so that sums round alike wherever a trial runs.
    with threadpool_limits(1):
        return trial, problem.curve(*trial, budget)
