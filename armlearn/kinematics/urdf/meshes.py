"""Where the meshes that a URDF names are on disk."""

from collections.abc import Collection
from pathlib import Path


def find_mesh(name: str, urdf: Path | None, suffixes: Collection[str]) -> Path | None:
    """The mesh, if it is there and of one of these types.

    A ROS package is looked for in the folders above the URDF, which may also be the package itself
    under another name.
    """
    if urdf is None or Path(name).suffix.lower() not in suffixes:
        return None
    scheme, _, rest = name.rpartition("://")
    paths = [urdf.parent / rest]
    if scheme == "package":
        paths = [up / tail for tail in (rest, rest.partition("/")[2]) for up in urdf.parents]
    return next(filter(Path.is_file, paths), None)
