"""`armlearn compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from armlearn.cli.output import (
    AsJson,
    announce_compiling,
    print_json,
    print_table,
    progress_bar,
    say,
)
from armlearn.cli.rig_options import MOST_MEASUREMENTS, Reference, Tip
from armlearn.errors import InputError

Names = list[str] | None


def compare(
    context: Context,
    rig: Annotated[
        str, Argument(metavar="RIG", help="A built-in rig, or a URDF to simulate.")
    ] = "arm2d",
    model: Annotated[
        Names,
        Option(
            "--model",
            "--models",
            metavar="A,B,…",
            help="As for `learn`.  [default: loess,mixture for arm2d, else chain]",
        ),
    ] = None,
    strategy: Annotated[
        Names,
        Option(
            "--strategy",
            "--strategies",
            metavar="A,B,…",
            help="[default: variance,random,sobol,maximin]",
        ),
    ] = None,
    seeds: Annotated[
        int, Option(min=1, max=100_000, metavar="N", help="Runs of each pairing.")
    ] = 10,
    seed: Annotated[int, Option(min=0, metavar="N", help="The first seed.")] = 0,
    budget: Annotated[
        int | None,
        Option(
            min=1,
            max=MOST_MEASUREMENTS,
            metavar="N",
            help="Poses per run.  [default: as for `learn`]",
        ),
    ] = None,
    tip: Tip = None,
    reference: Reference = None,
    pool: Annotated[
        Path | None,
        Option(metavar="TABLE", help="Replay this table of measurements instead of simulating."),
    ] = None,
    urdf: Annotated[
        Path | None, Option(metavar="FILE", help="The arm that --pool was measured on.")
    ] = None,
    jobs: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Processes on this machine.  [default: one per core]"),
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: runs/compare-RIG]")] = None,
    as_json: AsJson = False,
) -> None:
    """Run models and strategies side by side over many seeds."""
    if urdf and not pool:
        raise InputError("--urdf goes with --pool; to simulate a URDF, give it in place of RIG")
    if pool and reference:
        raise InputError("--reference does not go with --pool, whose own rows are the test")

    from joblib import cpu_count

    from armlearn.benchmark import workers

    strategies = _split(strategy or ["variance,random,sobol,maximin"])
    jobs = min(jobs or cpu_count(), seeds * len(strategies) * len(_split(model or [""])))
    executor = None
    if cluster or jobs > 1:
        opening = workers.cluster(cluster) if cluster else workers.processes(jobs)
        executor = context.with_resource(opening)

    from armlearn.benchmark.comparison import MARKS, ComparisonFolder
    from armlearn.benchmark.sweep import sweep
    from armlearn.benchmark.trials import PoolProblem, RigProblem

    announce_compiling()
    problem = PoolProblem.read(pool, urdf, tip) if pool else RigProblem.read(rig, tip, reference)
    folder = ComparisonFolder(out or Path("runs", f"compare-{problem.name}"))
    with progress_bar() as bar:
        task = bar.add_task("runs", total=None)
        comparison = sweep(
            problem,
            _split(model or [problem.default_models]),
            strategies,
            range(seed, seed + seeds),
            budget or problem.default_budget,
            folder,
            workers=executor,
            on_progress=lambda done, total: bar.update(task, completed=done, total=total),
        )
    if as_json:
        print_json(comparison.as_json())
    else:
        over = "one seed" if seeds == 1 else f"{seeds} seeds"
        say(f"Mean squared error in m² over {over}, by number of measurements:")
        print_table(comparison.table())
    for note in comparison.notes():
        say(note)
    say(f"Wrote {', '.join(MARKS)} in {folder.path}")


def _split(lists: list[str]) -> list[str]:
    return list(dict.fromkeys(name.strip() for names in lists for name in names.split(",")))
