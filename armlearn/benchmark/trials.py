"""One learning curve, from a simulated rig or a replayed table. Nothing is written."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from armlearn.arrays import Floats
from armlearn.errors import InputError
from armlearn.learner import Learner
from armlearn.live.scoring import Curve, HeldOut, checkpoints, follow
from armlearn.models import new_model
from armlearn.plugins import import_named
from armlearn.rig import Rig, open_rig
from armlearn.space import Space

# As in the paper, and the same for every strategy under one seed.
RANDOM_START = 5
POOL_TEST_SHARE = 0.25


def strategy_named(name: str) -> Any:
    return import_named(name) if ":" in name else name


def rig_learner(
    rig: Rig, model: str, strategy: str, seed: int, reference: Floats | None
) -> Learner:
    return Learner(
        new_model(model, rig.urdf, rig.tip, **rig.model_options),
        rig.env.action_space,  # type: ignore[arg-type]
        strategy=strategy_named(strategy),
        reference=reference,
        allowed=None if rig.env.guard is None else rig.env.allowed,
        seed=seed,
    )


def simulated_steps(rig: Rig, learner: Learner, first_poses: Floats) -> Iterator[None]:
    waiting = list(first_poses)
    while True:
        observation, *_, info = rig.env.step(waiting.pop() if waiting else learner.ask())
        tip = observation["tip"] if observation["measured"] else None
        learner.tell(observation["joints"], tip, approach=info["approach"])
        yield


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

    joints: Floats
    tips: Floats
    urdf: Path | None = None
    tip: str | None = None

    def split(self, seed: int) -> tuple[Floats, Floats, HeldOut]:
        """The pool's joints and tips, and the held-out rows. Repeats of a pose stay together."""
        poses = np.unique(self.joints, axis=0, return_inverse=True)[1]
        rng = np.random.default_rng([seed, 0, 0, 1])
        tested = rng.permutation(poses.max() + 1)[poses] < POOL_TEST_SHARE * (poses.max() + 1)
        held_out = HeldOut(self.joints[tested], self.tips[tested])
        return self.joints[~tested], self.tips[~tested], held_out

    def curve(self, model: str, strategy: str, seed: int, budget: int) -> Curve:
        joints, tips, held_out = self.split(seed)
        if budget > len(joints):
            raise InputError(
                f"--budget {budget} is more than the {len(joints)} rows left in the pool once "
                f"{len(held_out.poses)} are held out"
            )
        space = Space.around(self.joints)
        learner = Learner(
            new_model(model, self.urdf, self.tip),
            np.column_stack([space.low, space.high]),
            strategy=strategy_named(strategy),
            seed=seed,
        )

        def steps() -> Iterator[None]:
            start = np.random.default_rng([seed, 0, 0, 2])
            waiting = list(start.permutation(len(joints))[:RANDOM_START])
            while True:
                row = waiting.pop() if waiting else learner.pick(joints)[0]
                learner.tell(joints[row], tips[row])
                yield

        return follow(steps(), learner, held_out, checkpoints(budget))
