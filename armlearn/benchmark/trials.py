"""One learning curve, from a simulated rig or a replayed table. Nothing is written."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from armlearn.arrays import Bools, Floats
from armlearn.data.dataset import Dataset
from armlearn.errors import InputError
from armlearn.learner import Learner
from armlearn.live.loop import rig_learner, simulated_steps
from armlearn.live.scoring import Curve, HeldOut, checkpoints, follow
from armlearn.models import new_model
from armlearn.rig import open_rig
from armlearn.space import Space
from armlearn.strategies import strategy_named

# As in the paper, and the same for every strategy under one seed.
RANDOM_START = 5
POOL_TEST_SHARE = 0.25


@dataclass(frozen=True)
class RigProblem:
    """A built-in rig or a URDF, simulated afresh for each seed."""

    rig: str
    tip: str | None = None
    reference: Floats | None = None

    def curve(self, model: str, strategy: str, seed: int, budget: int) -> Curve:
        rig = open_rig(self.rig, tip=self.tip)
        with closing(rig.env) as env:
            env.reset(seed=seed)
            held_out = HeldOut.from_truth(rig, seed, self.reference)
            assert held_out is not None
            learner = rig_learner(rig, model, strategy, seed, self.reference)
            start = np.random.default_rng([seed, 0, 0, 2])
            first = start.uniform(env.arm.low, env.arm.high, (RANDOM_START, len(env.arm.low)))
            steps = simulated_steps(rig, learner, first)
            return follow(steps, learner, held_out, checkpoints(budget))


@dataclass(frozen=True)
class PoolProblem:
    """Measurements taken already: each seed holds some poses out, and picks from the rest."""

    rows: Dataset
    urdf: Path | None = None
    tip: str | None = None

    def curve(self, model: str, strategy: str, seed: int, budget: int) -> Curve:
        """Each setup starts with random rows of its own, since they place its sensor."""
        tested = self._tested(seed)
        pool = self.rows[~tested]
        if budget > len(pool):
            raise InputError(
                f"--budget {budget} is more than the {len(pool)} rows left in the pool once "
                f"{tested.sum()} are held out"
            )
        space = Space.around(self.rows.joints)
        learner = Learner(
            new_model(model, self.urdf, self.tip),
            np.column_stack([space.low, space.high]),
            strategy=strategy_named(strategy),
            seed=seed,
        )
        setups = np.zeros(len(pool), np.int64) if pool.setup is None else pool.setup
        shuffled = np.random.default_rng([seed, 0, 0, 2]).permutation(len(pool))
        starts = [shuffled[setups[shuffled] == setup][:RANDOM_START] for setup in np.unique(setups)]
        waiting = np.concatenate(starts).tolist()
        sizes = [size for size in checkpoints(budget) if len(starts) == 1 or size >= len(waiting)]
        if not sizes:
            raise InputError(f"{len(starts)} setups need a --budget of {len(waiting)} or more")
        if len(starts) > 1 and model != "chain":
            raise InputError("only --model chain can join several setups; compare one at a time")

        def steps() -> Iterator[None]:
            while True:
                row = pool[np.array([waiting.pop()]) if waiting else learner.pick(pool.joints)]
                learner.tell(row.joints, row.tips, approach=row.approach, setup=row.setup)
                yield

        test = self.rows[tested]
        options = {"approach": test.approach, "setup": test.setup} if model == "chain" else {}
        return follow(steps(), learner, HeldOut(test.joints, test.tips, options), sizes)

    def _tested(self, seed: int) -> Bools:
        """The rows to hold out. Repeats of a pose stay together, and no setup goes whole."""
        poses = np.unique(self.rows.joints, axis=0, return_inverse=True)[1]
        rng = np.random.default_rng([seed, 0, 0, 1])
        tested: Bools = rng.permutation(poses.max() + 1)[poses] < POOL_TEST_SHARE * (
            poses.max() + 1
        )
        if (setups := self.rows.setup) is not None:
            tested &= np.isin(setups, setups[~tested])
        return tested
