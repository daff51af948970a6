"""Learn where a robot arm's tip really goes, from as few measurements as possible."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from armlearn.api.calibrating import calibrate as calibrate
    from armlearn.api.camera import calibrate_camera as calibrate_camera
    from armlearn.api.learning import learn as learn
    from armlearn.api.planning import plan as plan
    from armlearn.api.planning import plan_table as plan_table
    from armlearn.api.run import Run as Run
    from armlearn.api.run import load as load
    from armlearn.errors import ArmlearnError as ArmlearnError
    from armlearn.learner import Learner as Learner
    from armlearn.live.seatings import record_sockets as record_sockets
    from armlearn.models.chain import KinematicChain as KinematicChain
    from armlearn.models.gaussian_process import GaussianProcess as GaussianProcess
    from armlearn.models.loess import Loess as Loess
    from armlearn.models.mixture import MixtureOfGaussians as MixtureOfGaussians
    from armlearn.models.network import NeuralNetwork as NeuralNetwork

# Loaded on first use, so that numba and scikit-learn stay out of `import armlearn`.
_HOMES = {
    "ArmlearnError": "errors",
    "GaussianProcess": "models.gaussian_process",
    "KinematicChain": "models.chain",
    "Learner": "learner",
    "Loess": "models.loess",
    "MixtureOfGaussians": "models.mixture",
    "NeuralNetwork": "models.network",
    "Run": "api.run",
    "calibrate": "api.calibrating",
    "calibrate_camera": "api.camera",
    "learn": "api.learning",
    "load": "api.run",
    "plan": "api.planning",
    "plan_table": "api.planning",
    "record_sockets": "live.seatings",
}
__all__ = list(_HOMES)

gymnasium.register("armlearn/Arm-v0", "armlearn.rig:make_env")
gymnasium.register("armlearn/Arm2D-v0", "armlearn.rig:make_env", kwargs={"rig": "arm2d"})


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'armlearn' has no attribute {name!r}")
    return getattr(import_module(f"armlearn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
