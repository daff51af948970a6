"""Which poses and moves are clear of the table, keep-out boxes and the arm itself."""

from armlearn.kinematics.clearance.checks import Clearance
from armlearn.kinematics.clearance.unknowns import Unknowns

__all__ = ["Clearance", "Unknowns"]
