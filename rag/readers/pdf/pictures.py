"""A picture of a page: setting it straight, and finding its ruled lines and the ink in its cells."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from istok.rag.readers.pdf.words import Rule

Pixels = NDArray[np.uint8]

_INK = 185
# Of 255: how much a stroke differs from the paper or the shading around it.
_CONTRAST = 45
_GRAIN = 15
_HALF = 128
# In points.
_SHORTEST_RULE = 20
_THICKEST_RULE = 2
_CELL_INSET = 2.5
_TALLEST_CELL = 200
_MARGIN = 3
_LEAST_INK_AREA = 2.5
# More are a photograph.
_MAX_RULES = 5000
_SLANTS = sorted(np.arange(-30, 31) / 10, key=abs)
_SAMPLED_DOTS = 100_000


@dataclass(frozen=True, slots=True)
class Cell:
    """The inside of a table's cell as black writing on white, whatever its colours on the page."""

    pixels: Pixels
    left: int
    top: int
    # Pixels in a point.
    scale: float

    def holds(self, x: float, y: float) -> bool:
        """Its lines included."""
        (height, width), rim = self.pixels.shape, _CELL_INSET * self.scale
        return bool(-rim <= x - self.left < width + rim and -rim <= y - self.top < height + rim)

    def has_ink(self, where: NDArray[np.bool] | None = None) -> bool:
        """`where` is a mask of the whole page."""
        ink = self.pixels < _HALF
        if where is not None:
            ink &= where[self.top :, self.left :][: ink.shape[0], : ink.shape[1]]
        return bool(np.count_nonzero(ink) > _LEAST_INK_AREA * self.scale**2)

    def trimmed(self) -> "Cell":
        ys, xs = np.nonzero(self.pixels < _HALF)
        margin, top, left = round(_MARGIN * self.scale), int(ys.min()), int(xs.min())
        padded = np.pad(self.pixels, margin, constant_values=255)
        pixels = padded[top : ys.max() + 2 * margin, left : xs.max() + 2 * margin]
        return Cell(pixels, self.left + left - margin, self.top + top - margin, self.scale)

    def is_narrow(self) -> bool:
        return bool(self.pixels.shape[1] < self.pixels.shape[0])


@dataclass(frozen=True, slots=True)
class Picture:
    # Grey levels, row by row.
    pixels: Pixels
    dpi: float

    def is_blank(self) -> bool:
        return bool(np.count_nonzero(self.pixels < _INK) < self.pixels.size / 10_000)

    def straightened(self) -> "Picture":
        """Turned by the angle at which its ink falls into the sharpest rows."""
        ys, xs = np.nonzero(np.diff(self.pixels < _INK, axis=0))
        ys, xs = (each[:: len(each) // _SAMPLED_DOTS + 1] for each in (ys, xs))

        def sharpness(degrees: float) -> int:
            rows = np.rint(ys - xs * math.tan(math.radians(degrees))).astype(int)
            return int(np.square(np.bincount(rows - rows.min(initial=0))).sum())

        if not (slant := float(max(_SLANTS, key=sharpness))):
            return self
        paper = int(np.median(self.pixels[::8, ::8]))
        turned = Image.fromarray(self.pixels).rotate(slant, Image.Resampling.BICUBIC, fillcolor=paper)
        return Picture(np.asarray(turned), self.dpi)

    def rules(self) -> list[Rule]:
        """Runs of ink longer than any letter's stroke. Of a shaded area, only the rim counts as ink."""
        scale, rules = 72 / self.dpi, []
        reach = math.ceil(_THICKEST_RULE / 2 / scale)
        lightest = np.pad(self.pixels, reach, mode="edge")
        for axis in (0, 1):
            lightest = np.maximum.reduce(
                np.moveaxis(sliding_window_view(lightest, 2 * reach + 1, axis), 2, 0)
            )
        ink = lightest - self.pixels > _CONTRAST
        for is_horizontal, rows in ((True, ink), (False, ink.T)):
            lines, ends = np.nonzero(np.diff(rows, prepend=False, append=False))
            is_long = scale * (ends[1::2] - ends[::2]) > _SHORTEST_RULE * (2 if is_horizontal else 1)
            parts = ((scale * part[is_long]).tolist() for part in (lines[::2], ends[::2], ends[1::2]))
            rules += [Rule(is_horizontal, *run) for run in zip(*parts, strict=True)]
        return rules if len(rules) < _MAX_RULES else []

    def cells(self, boxes: Iterable[tuple[float, float, float, float]]) -> Iterator[Cell]:
        """A frame around the page's text is left out."""
        scale, inset = self.dpi / 72, np.array([1, 1, -1, -1]) * _CELL_INSET
        for box in boxes:
            left, top, right, bottom = (round(at * scale) for at in box + inset)
            if left < right and 0 < bottom - top < _TALLEST_CELL * scale:
                yield Cell(_on_white(self.pixels[top:bottom, left:right]), left, top, scale)


def _on_white(cell: Pixels) -> Pixels:
    paper = float(np.median(cell))
    darker, lighter = (
        np.count_nonzero(side) for side in (cell < paper - _CONTRAST, cell > paper + _CONTRAST)
    )
    ink = np.clip((cell - paper) * (1 if lighter > darker else -1) - _GRAIN, 0, None)
    return np.asarray(255 - ink * 255 / max(ink.max(), 2 * _CONTRAST), np.uint8)
