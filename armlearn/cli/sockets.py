"""`armlearn sockets`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from armlearn.cli.consent import limp
from armlearn.cli.output import say
from armlearn.cli.rig_options import Emulate, RigPath, Yes, read_rig_file


def sockets(
    rig: RigPath,
    out: Annotated[
        Path, Option(metavar="DIR", help="One placement's folder; one that exists is carried on.")
    ] = Path("sockets"),
    seatings: Annotated[
        int, Option(min=1, max=1000, metavar="N", help="Postures for each socket.")
    ] = 20,
    spacing: Annotated[
        float, Option(min=1, max=1000, metavar="MM", help="The distance between the sockets.")
    ] = 50.0,
    emulate: Emulate = False,
    yes: Yes = False,
) -> None:
    """Record ball-in-socket postures. Move the limp arm by hand, and press Enter at each."""
    import numpy as np

    from armlearn.files import locked
    from armlearn.live.seatings import capture, emulated_places, open_seatings
    from armlearn.rig.hand import require_reading_back
    from armlearn.rig.wiring import connect_arm

    file = read_rig_file(rig)
    with connect_arm(file, emulate) as arm:
        require_reading_back(arm)
        with locked(out):
            files = open_seatings(out, arm.joint_names)
            done, places = sum(each.count for each in files), np.zeros((len(files), 3))
            if body := getattr(arm, "simulated", None):
                # Each folder is another placement, and the same one when it is carried on.
                rng = np.random.default_rng([0, *out.resolve().name.encode()])
                places = emulated_places(body.urdf.geometry(body.tip), spacing / 1000, rng)
            try:
                if any(each.count < seatings for each in files):
                    capture(files, limp(arm, yes, emulate, done), seatings, places, say)
            except KeyboardInterrupt:
                say(f"\nStopped. The postures are in {out}; the same command carries on.")
                raise Exit(130) from None
    urdf = f"--urdf {file.urdf_path} --tip {file.tip}" if file.urdf else "--urdf URDF"
    say(f"Lay the limp arm down. Next: armlearn fit --sockets {out} --spacing {spacing:g} {urdf}")
