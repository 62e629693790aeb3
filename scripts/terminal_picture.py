"""Paint an emulated terminal's cells as a picture."""

from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image, ImageDraw, ImageFont

_FONTS = Path("/usr/share/fonts/truetype/dejavu")
_SCALE = 2  # painted large and then reduced, which smooths the edges
_WIDTH, _HEIGHT, _MARGIN = 9 * _SCALE, 18 * _SCALE, 8 * _SCALE
_BRAILLE_DOTS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3))
_BLOCKS = "▁▂▃▄▅▆▇█"


class Scheme(NamedTuple):
    foreground: str
    background: str


DARK = Scheme("#d8dee9", "#14161b")
LIGHT = Scheme("#24292f", "#ffffff")


def paint(screen: Any, scheme: Scheme, path: Path) -> None:
    fonts = {
        bold: ImageFont.truetype(_FONTS / f"DejaVuSansMono{'-Bold' * bold}.ttf", 15 * _SCALE)
        for bold in (False, True)
    }
    size = (screen.columns * _WIDTH + 2 * _MARGIN, screen.lines * _HEIGHT + 2 * _MARGIN)
    picture = Image.new("RGB", size, scheme.background)
    pen = ImageDraw.Draw(picture)
    for row in range(screen.lines):
        for column in range(screen.columns):
            cell = screen.buffer[row][column]
            ink, paper = _colour(cell.fg, scheme.foreground), _colour(cell.bg, scheme.background)
            if cell.reverse:
                ink, paper = paper, ink
            x, y = _MARGIN + column * _WIDTH, _MARGIN + row * _HEIGHT
            if paper != scheme.background:
                pen.rectangle((x, y, x + _WIDTH - 1, y + _HEIGHT - 1), paper)
            if not _paint_graphic(pen, cell.data, x, y, ink):
                pen.text((x, y), cell.data, ink, fonts[cell.bold])
            if cell.underscore:
                pen.line((x, y + _HEIGHT - 3, x + _WIDTH, y + _HEIGHT - 3), ink, _SCALE)
    picture.reduce(_SCALE).save(path, optimize=True)


def _paint_graphic(pen: ImageDraw.ImageDraw, glyph: str, x: int, y: int, ink: str) -> bool:
    """Terminals draw braille and blocks themselves; the font has no braille at all."""
    if len(glyph) == 1 and "\u2800" <= glyph <= "\u28ff":
        for bit, (across, down) in enumerate(_BRAILLE_DOTS):
            if ord(glyph) >> bit & 1:
                centre = (x + (across + 0.5) * _WIDTH / 2, y + (down + 0.5) * _HEIGHT / 4)
                pen.circle(centre, 1.5 * _SCALE, ink)
        return True
    if glyph and glyph in _BLOCKS:
        top = y + _HEIGHT * (7 - _BLOCKS.index(glyph)) / 8
        pen.rectangle((x, top, x + _WIDTH - 1, y + _HEIGHT - 1), ink)
        return True
    return False


def _colour(name: str, default: str) -> str:
    if name == "default":
        return default
    return f"#{name}" if all(digit in "0123456789abcdef" for digit in name) else default
