"""The experiments of Cohn, Ghahramani and Jordan (1996), with their settings and with ours."""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from armlearn import Loess, MixtureOfGaussians, NeuralNetwork
from armlearn.report.page import drawing, log_axes
from experiments.curves import ARM2D, curves, draw_curve, ours
from experiments.output import geometric_mean, print_table, run_parts, save_picture
from experiments.step_time import WINDOW, in_turn

# The paper starts each run from one random pose.
PROBLEM = replace(ARM2D, random_start=1)
SIZES = (10, 16, 25, 35, 50, 70, 100, 140, 200, 300, 400, 500)
QUOTED = (50, 100, 200, 500)
MODELS = {"Mixture": MixtureOfGaussians, "LOESS": Loess, "Network": NeuralNetwork}
SETTINGS = {"paper": lambda kind: kind.paper(), "default": lambda kind: kind()}
COLOURS = {"paper": "C1", "default": "C0"}
LINES = {"variance": "-", "random": "--"}


def learning(seeds: range) -> None:
    """mean MSE and estimated variance in m²; ratios are geometric means over the sizes shown."""
    results = {
        (name, settings, strategy): curves(
            PROBLEM, ours(make(kind), strategy), seeds, SIZES, with_std=True
        )
        for name, kind in MODELS.items()
        for settings, make in SETTINGS.items()
        for strategy in LINES
    }
    quoted, rows = np.isin(SIZES, QUOTED), []
    for (name, settings, strategy), result in results.items():
        mse, variance = np.mean(result, axis=1)[:, quoted]
        random = np.mean(results[name, settings, "random"], axis=1)[:, quoted]
        ratios = [mse / random[0], variance / random[1], variance / mse]
        rows.append([name, settings, f"`{strategy}`", *mse, *map(geometric_mean, ratios)])
    ratio_titles = ["MSE ÷ random's", "Variance ÷ random's", "Variance ÷ MSE"]
    print_table(["Model", "Settings", "Strategy", *QUOTED, *ratio_titles], rows)

    with drawing(5.2) as figure:
        grid = figure.subplots(2, len(MODELS), sharex=True, sharey="row")
        columns = dict(zip(MODELS, grid.T, strict=True))
        for (name, settings, strategy), result in results.items():
            style = {"color": COLOURS[settings], "linestyle": LINES[strategy]}
            for panel, values in zip(columns[name], result, strict=True):
                draw_curve(panel, SIZES, values, label=f"{settings}, {strategy}", **style)
        for name, (upper, lower) in columns.items():
            upper.set_title(name)
            lower.set_xlabel("measurements")
        for panel, title in zip(grid[:, 0], ("MSE", "estimated variance"), strict=True):
            panel.set_ylabel(f"{title}, m²")
            log_axes(panel)
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
        save_picture(figure, "paper")


def timing(seeds: range) -> None:
    """median CPU time by training size: `tell` / `ask` in ms / µs to predict a pose with `std`."""
    rows = []
    for name, kind in MODELS.items():
        for settings, make in SETTINGS.items():
            learner = ours(make(kind), "variance")(PROBLEM, seeds[0])
            poses, rng = PROBLEM.test_and_reference(seeds[0])[0], np.random.default_rng(seeds[0])
            cells, told = [], 0
            for size in QUOTED:
                stamps = []
                while told < size + WINDOW:
                    began = time.process_time()
                    pose = learner.ask()
                    asked = time.process_time()
                    tip = PROBLEM.measure(pose, rng)
                    measured = time.process_time()
                    learner.tell(pose, tip)
                    stamps.append([time.process_time() - measured, asked - began])
                    told += 1
                tell, ask = 1e3 * np.median(stamps[-2 * WINDOW :], axis=0)
                ms = in_turn({"std": partial(learner.predict, poses, return_std=True)}, 3)["std"]
                cells.append(f"{tell:.2f} / {ask:.2f} / {1e3 * ms / len(poses):.1f}")
            rows.append([name, settings, *cells])
    print_table(["Model", "Settings", *QUOTED], rows)


if __name__ == "__main__":
    run_parts(__doc__, [learning, timing], seeds=15)
