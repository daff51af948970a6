"""Walk-through: an emulated LeRobot arm puts its tool on points above the printed board.

It writes into the current folder. An argument sets the seed. See docs/walkthroughs/lerobot.md.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np

import armlearn

RIG = Path(__file__).parent / "rigs" / "lerobot.toml"
SEED = int(sys.argv[1]) if len(sys.argv) > 1 else 0

# The camera finds the board by itself. Touching it gives the tool's point and the true scale.
run = armlearn.learn(RIG, emulate=True, budget=60, seed=SEED, out="desk")
run.teach("tool", at=[[0.175, 0], [0.175, 0.225], [0.075, 0], [0.075, 0.225]])
print(run, run.describe_frames(), sep="\n")

targets = np.array(list(product([0.14, 0.18, 0.22], [0, 0.11, 0.22], [0.06, 0.11])))
with run.connect() as arm:
    arm.move_to(targets, frame="table", tool="touched")

# To move the arm from your own program instead, send it these goals.
goals = run.solve(targets, frame="table", tool="touched", command=True, in_order=True)
for action in run.to_actions(goals[:3]):
    print({key: round(degrees, 2) for key, degrees in action.items()})

check = run.verify(count=5, tolerance=0.004)
print(f"Fresh poses miss by at most {1000 * check['max_error']:.2f} mm.")
if not check["passed"]:
    sys.exit("That is more than 4 mm.")
