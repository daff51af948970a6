"""Models × strategies × seeds, in parallel on this machine or on a Dask cluster."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import asdict
from importlib.metadata import version
from itertools import product

import joblib

from armlearn.benchmark.comparison import TRIALS, Comparison, ComparisonFolder
from armlearn.benchmark.trials import PoolProblem, RigProblem, TrialKey
from armlearn.files import write_whole, writing
from armlearn.live.scoring import Curve
from armlearn.models import new_model
from armlearn.models.linearised import one_thread
from armlearn.strategies import resolve, strategy_named


def sweep(
    problem: RigProblem | PoolProblem,
    models: Sequence[str],
    strategies: Sequence[str],
    seeds: range,
    budget: int,
    folder: ComparisonFolder,
    *,
    workers: Executor | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Comparison:
    """Run each trial that `folder` does not have yet, and save the comparison of all there.

    Without `workers` they run in this process. `on_progress` gets the trials done, and in all.
    """
    for model, strategy in product(models, strategies):
        resolve(strategy_named(strategy), new_model(model))
    shared = joblib.hash((problem, budget, version("armlearn")))
    trials = [TrialKey(*each) for each in product(models, strategies, seeds)]
    files = {
        trial: folder / TRIALS / f"{joblib.hash((shared, repr(trial)))}.json" for trial in trials
    }
    with folder.locked(problem.files):
        folder.update_ledger()
        with writing(folder / TRIALS):
            (folder / TRIALS).mkdir(exist_ok=True)
        waiting = [trial for trial in trials if not files[trial].exists()]
        finished = (_run(problem, trial, budget) for trial in waiting)
        if workers is not None:
            futures = [workers.submit(_run, problem, trial, budget) for trial in waiting]
            finished = (future.result() for future in as_completed(futures))
        for done, (trial, curve) in enumerate(finished, len(trials) - len(waiting) + 1):
            write_whole(files[trial], json.dumps(asdict(curve)).encode())
            on_progress(done, len(trials))
        curves = {trial: Curve(**json.loads(files[trial].read_bytes())) for trial in trials}
        comparison = Comparison(f"armlearn compare: {problem.name}", curves)
        comparison.save(folder)
    return comparison


def _run(problem: RigProblem | PoolProblem, trial: TrialKey, budget: int) -> tuple[TrialKey, Curve]:
    # One thread each, so that sums round alike wherever a trial runs.
    with one_thread():
        return trial, problem.curve(*trial, budget)
