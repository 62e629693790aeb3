"""A sweep's matrix, in the Runs pane."""

from accelmon.model.sweep import CellResult, SweepResult
from accelmon.text import sweep as sweep_text
from accelmon.ui.draw import prose
from accelmon.ui.draw.columns import Column, Table
from accelmon.ui.draw.line import Ink, Line, text

_INKS: dict[str, Ink] = {"works": "plain", "fails": "bad", "flaky": "warn", "running": "good"}


def draw(sweep: SweepResult, width: int, height: int) -> list[Line]:
    titles, cells_by_row = sweep_text.layout(sweep)
    heading = [f"sweep {sweep.runs_ended}/{sweep.runs_planned}", *titles]
    rows = [[text(name, "strong"), *map(_entry, cells)] for name, cells in cells_by_row.items()]
    columns = zip(map(text, heading), *rows, strict=False)
    widths = [max(line.width for line in column) for column in columns]
    table = Table(
        [Column(str(at), min(8, w), w + 1, title=heading[at]) for at, w in enumerate(widths)], width
    )
    # Where it is too tall, the rows up to the running one are shown.
    states = ({cell.state for cell in cells} for cells in cells_by_row.values())
    working = next((at for at, in_row in enumerate(states) if "running" in in_row), 0)
    lines = [table.header()]
    for row in rows[max(0, working + 2 - height) :]:
        lines.append(table.row({str(at): cell for at, cell in enumerate(row)}))
    if sweep.state != "running":
        lines += prose.wrap(sweep_text.summary(sweep), width, "dim")
    return lines[:height]


def _entry(cell: CellResult) -> Line:
    return text(sweep_text.entry(cell), _INKS.get(cell.state, "dim"))
