"""The marker and the board as vector PDFs, true to size, each with a ruler to check that by."""

from io import BytesIO
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path as Outline

from armlearn.errors import InputError
from armlearn.files import write_whole
from armlearn.hardware.sensors.camera.board import COLUMNS, ROWS, board_cells
from armlearn.hardware.sensors.camera.marker import CELLS, marker_cells
from armlearn.hardware.sensors.camera.video import Image

MM_PER_INCH = 25.4
PAPERS_MM = {"a4": (210.0, 297.0), "a3": (297.0, 420.0), "letter": (215.9, 279.4)}
# Printers leave the edges blank. The foot holds the ruler and the notes.
EDGE_MM, FOOT_MM = 10.0, 40.0
RULER_MM = 100


def marker_page(marker_id: int, side_mm: float, paper: str) -> Figure:
    """The marker, inside a line to cut along that leaves it a white rim."""
    sheet_mm = side_mm * (CELLS + 3) / CELLS
    page, (left, bottom) = _page(paper, sheet_mm, sheet_mm)
    rim = (sheet_mm - side_mm) / 2
    _pattern(page, marker_cells(marker_id), left + rim, bottom + rim, side_mm)
    page.add_patch(Rectangle((left, bottom), sheet_mm, sheet_mm, fill=False, ec="0.7", ls=":"))
    return _annotate(
        page,
        f"armlearn marker {marker_id}. Cut along the dots and glue it to something flat.\n"
        f"The black square should be {side_mm:g} mm wide. "
        "Measure it, and write that as marker_size_mm.",
    )


def board_page(square_mm: float, paper: str) -> Figure:
    """The board, with the axes of its frame."""
    width, height = COLUMNS * square_mm, ROWS * square_mm
    page, (left, bottom) = _page(paper, width, height)
    _pattern(page, board_cells(), left, bottom, width)
    page.text(left + 5, bottom - 5, "x →", fontsize=8, va="center")
    page.text(left - 5, bottom + 5, "y →", fontsize=8, ha="center", rotation=90)
    page.text(left - 5, bottom - 5, "0", fontsize=8, ha="center", va="center")
    return _annotate(
        page,
        "armlearn board. Glue it to something flat. Its origin is the lower left corner.\n"
        f"The long side should be {height:g} mm. "
        f"Measure it, divide by {ROWS}, and write that as board_square_mm.",
    )


def save_pdf(page: Figure, path: Path) -> None:
    if path.suffix.lower() != ".pdf":
        raise InputError(f"{path} must end in .pdf, the format that keeps its size in print")
    pdf = BytesIO()
    page.savefig(pdf, format="pdf", bbox_inches=page.bbox_inches, metadata={"CreationDate": None})
    write_whole(path, pdf.getvalue())


def _page(paper: str, width: float, height: float) -> tuple[Axes, tuple[float, float]]:
    """Axes in mm over the whole page, and the lower left corner of a centred print."""
    page_width, page_height = PAPERS_MM[paper]
    room = page_width - 2 * EDGE_MM, page_height - EDGE_MM - FOOT_MM
    if not (width <= room[0] and height <= room[1]):
        raise InputError(
            f"the print needs {width:.0f} x {height:.0f} mm, and {paper} has room for "
            f"{room[0]:.0f} x {room[1]:.0f}; choose a smaller size, or a larger --paper"
        )
    figure = Figure(figsize=(page_width / MM_PER_INCH, page_height / MM_PER_INCH))
    page = figure.add_axes((0, 0, 1, 1), xlim=(0, page_width), ylim=(0, page_height))
    page.set_axis_off()
    return page, ((page_width - width) / 2, FOOT_MM + (room[1] - height) / 2)


def _pattern(page: Axes, cells: Image, left: float, bottom: float, width: float) -> None:
    """One path for all black cells, so that no hairline shows between them."""
    corners = np.argwhere(cells[::-1].T == 0)[:, None] + [(0, 0), (1, 0), (1, 1), (0, 1)]
    squares = corners * width / cells.shape[1] + [left, bottom]
    outline = Outline.make_compound_path_from_polys(squares)
    page.add_artist(PathPatch(outline, facecolor="black", edgecolor="none", linewidth=0))


def _annotate(page: Axes, notes: str) -> Figure:
    ticks = np.arange(RULER_MM + 1)
    left, level = 2 * EDGE_MM, EDGE_MM + 4
    lengths = 1.5 + (ticks % 5 == 0) + (ticks % 10 == 0)
    page.vlines(left + ticks, level, level + lengths, color="black", linewidth=0.4)
    for tick in ticks[::10].tolist():
        page.text(left + tick, level - 1, str(tick), fontsize=6, ha="center", va="top")
    advice = f"This ruler is {RULER_MM} mm long.\nPrint at 100%, not 'fit to page'."
    page.text(left + RULER_MM + 6, level, advice, fontsize=8, va="center")
    page.text(left, level + 7, notes, fontsize=8, va="bottom")
    assert isinstance(page.figure, Figure)
    return page.figure
