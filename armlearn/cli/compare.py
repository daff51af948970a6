"""`armlearn compare`."""

from contextlib import closing
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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

if TYPE_CHECKING:
    from armlearn.benchmark.sweep import Problem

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
    from joblib import cpu_count

    from armlearn.benchmark import workers

    strategies = _split(strategy or ["variance,random,sobol,maximin"])
    jobs = min(jobs or cpu_count(), seeds * len(strategies) * len(_split(model or [""])))
    executor = None
    if cluster or jobs > 1:
        opening = workers.cluster(cluster) if cluster else workers.processes(jobs)
        executor = context.with_resource(opening)

    from armlearn.benchmark.comparison import CURVES, RESULTS, TRIALS, Comparison, ComparisonFolder
    from armlearn.benchmark.sweep import TrialKey, sweep
    from armlearn.models import new_model
    from armlearn.storage.folder import REPORT
    from armlearn.strategies import resolve, strategy_named

    announce_compiling()
    if pool is not None:
        problem, inputs, default_models, default_budget = _replay(pool, urdf, tip, reference)
    elif urdf is not None:
        raise InputError("--urdf goes with --pool; to simulate a URDF, give it in place of RIG")
    else:
        problem, inputs, default_models, default_budget = _simulation(rig, tip, reference)
    models = _split(model or [default_models])
    for model_name, strategy_name in product(models, strategies):
        resolve(strategy_named(strategy_name), new_model(model_name))
    trials = [TrialKey(*each) for each in product(models, strategies, range(seed, seed + seeds))]
    name = (pool or Path(rig)).stem
    folder = ComparisonFolder(out or Path("runs", f"compare-{name}"))
    with folder.locked([pool, urdf, reference]):
        folder.update_ledger()
        with progress_bar() as bar:
            task = bar.add_task("runs", total=len(trials))
            curves = sweep(
                problem,
                trials,
                budget or default_budget,
                executor,
                cache=folder / TRIALS,
                inputs=inputs,
                on_done=lambda: bar.advance(task),
            )
        comparison = Comparison(f"armlearn compare: {name}", curves)
        comparison.save(folder)
    if as_json:
        print_json(comparison.as_json())
    else:
        over = "one seed" if seeds == 1 else f"{seeds} seeds"
        say(f"Mean squared error in m² over {over}, by number of measurements:")
        print_table(comparison.table())
    say(f"Wrote {REPORT}, {CURVES} and {RESULTS} in {folder.path}")


def _split(lists: list[str]) -> list[str]:
    return list(dict.fromkeys(name.strip() for names in lists for name in names.split(",")))


def _simulation(
    source: str, tip: str | None, reference: Path | None
) -> tuple["Problem", object, str, int]:
    """The problem, the inputs that it names, and the default models and budget."""
    from armlearn.benchmark.trials import RigProblem
    from armlearn.live.request import read_reference
    from armlearn.rig import is_rig_file, open_rig

    if is_rig_file(source):
        raise InputError(
            "compare moves no real arm; give the rig's URDF to simulate it, "
            "or a run's measurements.csv as --pool"
        )
    rig = open_rig(source, tip=tip)
    with closing(rig.env):
        source = str(Path(source).resolve()) if Path(source).is_file() else source
        problem = RigProblem(source, rig.tip, read_reference(reference, rig))
    return problem, rig.identity, "chain" if rig.urdf else "loess,mixture", rig.budget


def _replay(
    table: Path, urdf: Path | None, tip: str | None, reference: Path | None
) -> tuple["Problem", object, str, int]:
    from armlearn.benchmark.trials import PoolProblem
    from armlearn.data.tables.known_arm import KnownArm
    from armlearn.data.tables.measurements import read_measurements
    from armlearn.kinematics.urdf import Urdf

    if reference is not None:
        raise InputError("--reference does not go with --pool, whose own rows are the test")
    arm = KnownArm.from_geometry(Urdf.read(urdf).geometry(tip)) if urdf else None
    rows = read_measurements(table, arm)
    problem = PoolProblem(rows, urdf and urdf.resolve(), tip)
    return problem, urdf and urdf.read_bytes(), "chain", max(1, min(60, len(rows.joints) // 2))
