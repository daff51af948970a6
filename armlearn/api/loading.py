"""`armlearn.load`."""

import os
from copy import copy
from typing import Any

from armlearn.api.model import aimed_class
from armlearn.kinematics.urdf import Urdf
from armlearn.storage.aim import Aim
from armlearn.storage.folder import NOMINAL_URDF, Record, RunFolder
from armlearn.storage.lessons import read_lessons
from armlearn.storage.motors import Motors, require_same_calibration


def load(folder: str | os.PathLike[str]) -> Any:
    """A run's fitted model, in radians and metres, with the frames and tools that it was taught.

    It is the very model whose error was reported. A run that was killed before it saved one is
    fitted again from its measurements. A run whose LeRobot calibration has changed is refused.
    """
    run = RunFolder(folder)
    record = run.record()
    require_same_calibration(run, record)
    return aimed(run.model(), run, record)


def aimed(model: Any, folder: RunFolder, record: Record) -> Any:
    """A view of one of our fitted models that knows the run's frames, tools and motors."""
    urdf = Urdf.read(folder / NOMINAL_URDF) if (folder / NOMINAL_URDF).exists() else None
    view = copy(model)
    view.__class__ = aimed_class(model.__class__)
    view.aim_ = Aim(model, urdf, record.tip, read_lessons(folder))
    view.motors_, view.folder_, view.record_ = Motors.of_run(folder, record), folder, record
    return view
