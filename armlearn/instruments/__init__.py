"""What a sensor reads of an arm, one file a kind. `base` says what a kind must provide."""

from armlearn.instruments.base import (
    Block,
    Column,
    Goal,
    Guess,
    Instrument,
    Linearisation,
    describe,
    rebuild,
)
from armlearn.instruments.point import Camera, Point
from armlearn.instruments.socket import Socket

__all__ = [
    "Block",
    "Camera",
    "Column",
    "Goal",
    "Guess",
    "Instrument",
    "Linearisation",
    "Point",
    "Socket",
    "describe",
    "rebuild",
]
