"""URDF files, in and out."""

from armlearn.kinematics.urdf.robot import CALIBRATED_TIP, Urdf

__all__ = ["CALIBRATED_TIP", "Urdf"]
