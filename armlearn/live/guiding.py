"""Postures that a hand guides a run's limp arm to."""

from os import PathLike

import numpy as np

from armlearn.arrays import Floats
from armlearn.data.journal import Status, Visit
from armlearn.errors import InputError
from armlearn.live.consent import limp
from armlearn.live.rehearsal import emulated_touches
from armlearn.live.reopening import reopened
from armlearn.live.teaching import TouchTask
from armlearn.messages import logger
from armlearn.rig.hand import require_reading_back
from armlearn.storage.folder import RunFolder


def guided_postures(
    folder: RunFolder, task: TouchTask, name: str | PathLike[str] | None, yes: bool
) -> Floats:
    """The angles read (n, d). Each is on disk at once, so that none is lost if they are refused."""
    if driver := folder.record().settings.get("rig", {}).get("arm.driver"):
        require_reading_back(driver)
    with reopened(folder, name, sensor=False, yes=yes) as rig, folder.locked(replacing=()):
        if rig.driver is None:
            raise InputError("no hand can guide a simulated arm; give the postures as TABLE")
        hand = limp(rig.driver, yes, not rig.is_real)
        journal = folder.new_journal("touches")
        logger.info(f"the postures go into {journal.path}, which can be given again as TABLE")
        touches = (hand.touch(request, np.zeros(3)) for request in task.requests())
        for pose in touches if rig.is_real else emulated_touches(rig, task, folder.record().seed):
            journal.append(Visit(pose, pose, np.zeros(len(pose)), None, Status.SEATED))
    logger.warning("The arm is still limp; put it at rest.")
    return np.array([visit.read for visit in journal.visits])
