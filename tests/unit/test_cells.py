"""Whatever a terminal shows, the bytes sent bring it to the next frame."""

import random

import pyte
import pytest

from accelmon.ui.tty.cells import BLANK, PLAIN, CellWriter, Pen

WIDTH, HEIGHT = 40, 4
LOOKS = {
    PLAIN: ("default", False, False),
    Pen(foreground="31"): ("red", False, False),
    Pen(attributes="1", foreground="32"): ("green", True, False),
    Pen(attributes="7", shows_on_space=True): ("default", False, True),
}


def cells(noise, count, alphabet):
    row = []
    while len(row) < count:
        text, pen = noise.choice(alphabet), noise.choice(list(LOOKS))
        if text == "語":
            row += [(text, pen), ("", pen)] if len(row) + 2 <= count else [BLANK]
        else:
            row.append(BLANK if text == " " and not pen.shows_on_space else (text, pen))
    return row


def changed(noise, row):
    is_narrow = all(text for text, _ in row)
    start, end = sorted(noise.sample(range(WIDTH + 1), 2))
    match noise.choice(("same", "new", "scrolled", "scrolled", "touched")):
        case "new":
            return cells(noise, WIDTH, noise.choice(("ab ⣀⣿語", "abc ⣀⣤⣿")))
        case "scrolled" if is_narrow:
            return row[:start] + row[start + 1 : end] + cells(noise, 1, "x ") + row[end:]
        case "touched" if is_narrow:
            return [cells(noise, 1, "yz ")[0] if noise.random() < 0.2 else cell for cell in row]
    return row


@pytest.mark.parametrize("seed", range(5))
def test_an_emulator_ends_up_with_each_frame(seed):
    noise, writer, screen = random.Random(seed), CellWriter(), pyte.Screen(WIDTH, HEIGHT)
    stream = pyte.Stream(screen)
    rows = [[BLANK] * WIDTH] * HEIGHT

    for _ in range(150):
        rows = [changed(noise, row) for row in rows]
        stream.feed(writer.update(rows))

        for y, row in enumerate(rows):
            for x, (text, pen) in enumerate(row):
                shown = screen.buffer[y][x]
                assert (shown.data, shown.reverse) == (text, LOOKS[pen][2])
                assert text == " " or (shown.fg, shown.bold) == LOOKS[pen][:2]


def test_an_unchanged_frame_costs_nothing_and_a_scrolled_graph_little():
    graph, writer = cells(random.Random(1), 101, "⣀⣤⣶⣿"), CellWriter()
    assert len(writer.update([graph[:100]]).encode()) > 300

    assert writer.update([graph[:100]]) == ""
    assert len(writer.update([graph[1:]]).encode()) < 40
