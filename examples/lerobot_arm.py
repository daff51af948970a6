"""Walk-through: an emulated LeRobot arm puts its tool on points above the printed board.

It writes into the current folder. An argument sets the seed. See docs/walkthroughs/lerobot.md.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np

import armlearn
from armlearn.cli import app

RIG = Path(__file__).parent / "rigs" / "lerobot.toml"
SEED = sys.argv[1] if len(sys.argv) > 1 else "0"


def run(command, *more):
    print("$ armlearn", command, *more, flush=True)
    if status := app([*command.split(), *map(str, more)], standalone_mode=False):
        sys.exit(status)


# The camera finds the board by itself. Touching it gives the tool's point and the true scale.
run("learn", RIG, "--emulate", "--budget", 60, "--seed", SEED, "--out", "desk")
run("teach desk tool --at 175,0 --at 175,225 --at 75,0 --at 75,225")

targets = np.array(list(product([140, 180, 220], [0, 110, 220], [60, 110])))
np.savetxt("targets.csv", targets, "%d", ",", header="x (mm),y (mm),z (mm)", comments="")
run("move desk targets.csv --frame table --tool touched")

# To move the arm from your own program instead, send it these goals.
model = armlearn.load("desk")
goals = model.solve(targets / 1000, frame="table", tool="touched", command=True, in_order=True)
for action in model.to_actions(goals[:3]):
    print({key: round(degrees, 2) for key, degrees in action.items()})

run("verify desk --count 5 --tolerance 4")
