"""Inverse kinematics."""

from armlearn.kinematics.inverse.solver import solve

__all__ = ["solve"]
