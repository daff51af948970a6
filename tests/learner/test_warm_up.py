import subprocess
import sys
from pathlib import Path

LOOPS = """
import sys
from itertools import product
import numpy as np
from numba.core import event
from armlearn import Learner
from armlearn.models import new_model

for inputs, name in product((3, 2), sys.argv[1:]):
    learner = Learner(new_model(name), [(0, 3)] * inputs, seed=0)
    modules = set(sys.modules)
    with event.install_recorder("numba:compiler_lock") as loads:
        for count in range(20):
            poses = learner.ask(1 + count % 3)
            learner.tell(poses, np.sin(poses.cumsum(axis=1)[:, -2:]))
            learner.predict(poses[0], return_std=True)
    print(name, len(loads.buffer), set(sys.modules) - modules)
"""


def test_nothing_is_compiled_loaded_or_imported_once_the_learner_is_made():
    names = ["loess", "mixture", "gp", "network"]
    command = [sys.executable, "-c", LOOPS, *names]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    assert printed.splitlines() == [f"{name} 0 set()" for name in names] * 2
