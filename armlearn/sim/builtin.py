"""The robots that come with the package, and those of them that are rigs by name."""

from pathlib import Path

ROBOTS = Path(__file__).parent / "robots"
BUILT_IN = {
    "arm2d": ROBOTS / "arm2d.urdf",
    "six-axis": ROBOTS / "six_axis.urdf",
    "desktop": ROBOTS / "desktop.urdf",
    "scara": ROBOTS / "scara.urdf",
}
