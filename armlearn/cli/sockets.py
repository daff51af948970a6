"""`armlearn sockets`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import armlearn
from armlearn.cli.rig_options import Emulate, RigPath, Yes


def sockets(
    rig: RigPath,
    out: Annotated[
        Path, Option(metavar="DIR", help="One placement's folder; one that exists is carried on.")
    ] = Path("sockets"),
    seatings: Annotated[int, Option(metavar="N", help="Postures for each socket.")] = 20,
    spacing: Annotated[
        float, Option(metavar="MM", help="The distance between the sockets.")
    ] = 50.0,
    emulate: Emulate = False,
    yes: Yes = False,
) -> None:
    """Record ball-in-socket postures. Move the limp arm by hand, and press Enter at each."""
    armlearn.record_sockets(
        rig, out, seatings=seatings, spacing=spacing / 1000, emulate=emulate, yes=yes
    )
