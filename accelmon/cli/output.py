"""Printing for people and for scripts. Everything for people passes through `printable`."""

import contextlib
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Sequence

from accelmon.model import codec
from accelmon.model.event import Event
from accelmon.model.run import Run
from accelmon.text import exports, facts, plain, summaries, units
from accelmon.text.facts import Facts
from accelmon.text.marks import Marked
from accelmon.text.safe import cell_width, printable, shorten

_NOTE_CHARACTERS = 80
_STAND_INS: dict[int, str] = {}


def use_ascii() -> None:
    """For accelmon's own symbols. Other people's names are printed as they are."""
    _STAND_INS.update(plain.SYMBOLS)


def shown(text: str) -> str:
    text = printable(text)
    return text.translate(_STAND_INS) if _STAND_INS else text


def add_format(parser: ArgumentParser, *others: str) -> None:
    formats = ("table", "json", "csv", "markdown", *others)
    parser.add_argument("--format", choices=formats, default="table", help="how to print it")


def print_json(value: object = None, **extra: object) -> None:
    compact = codec.to_json(codec.document(value, **extra))
    print(codec.indented(compact) if sys.stdout.isatty() else compact)


def print_line(text: str = "") -> None:
    print(shown(text))


def note(text: str) -> None:
    with contextlib.suppress(OSError):  # the terminal may be gone
        print(shown(text), file=sys.stderr, flush=True)


def export(
    form: str, value: object, table: Callable[[], exports.ExportTable], **extra: object
) -> bool:
    """Print it for a script or a document. False if the form is the one for people."""
    if form == "json":
        print_json(value, **extra)
    elif form != "table":
        print({"csv": exports.as_csv, "markdown": exports.as_markdown}[form](table()), end="")
    return form != "table"


def aligned(rows: Sequence[Sequence[str]], gap: str = "  ") -> list[str]:
    """A row's last cell may run on across the columns that it lacks."""
    cells = [[shown(cell) for cell in row] for row in rows]
    widths: dict[int, int] = {}
    for row in cells:
        for column, cell in enumerate(row[:-1]):
            widths[column] = max(widths.get(column, 0), cell_width(cell))
    padded = (
        [cell + " " * (widths[at] - cell_width(cell)) for at, cell in enumerate(row[:-1])]
        + row[-1:]
        for row in cells
    )
    return [gap.join(row).rstrip() for row in padded]


def print_table(rows: Sequence[Sequence[str]], indent: str = "", gap: str = "  ") -> None:
    for line in aligned(rows, gap):
        print((indent + line).rstrip())


def print_facts(lines: Facts, indent: str = "") -> None:
    print_table([(f"{label}:" if label else "", value) for label, value in lines], indent, " ")


def print_run(run: Run, form: str) -> None:
    if not export(form, run, lambda: exports.of_runs([run])):
        print_facts([("Run", run.id), *facts.of_run(run)])


def print_runs(runs: Sequence[Run], indent: str = "") -> None:
    header = ("ID", "STARTED", "STATE", "WHAT", "DEVICE", "THROUGHPUT", "P50", "P99")
    notes = [_note(run) for run in runs]
    rows = [
        (
            run.id,
            units.date_and_clock(run.shown_start_time),
            summaries.state_word(run)
            + (f", {units.count(len(run.stalls), 'stall')}" if run.stalls else ""),
            units.joined(run.name, (links := summaries.restarts(run)) and f"({links})", gap=" "),
            summaries.run_device(run),
            units.rate(run.throughput_fps, run.throughput_unit),
            units.milliseconds(run.latency_ms.p50),
            units.milliseconds(run.latency_ms.p99),
            note,
        )
        for run, note in zip(runs, notes, strict=True)
    ]
    print_table([(*header, "NOTE" if any(notes) else ""), *rows], indent)


def event_row(event: Event, *, with_host: bool) -> list[str]:
    host = [event.host] if with_host else []
    return [units.date_and_clock(event.time), *host, Marked(event.level, event.title)]


def _note(run: Run) -> str:
    if run.state == "stalled" and run.stalls:
        return units.joined(summaries.step(run), summaries.culprit(run.stalls[-1]))
    if run.went_wrong:
        return shorten(summaries.failure(run), _NOTE_CHARACTERS)
    return summaries.run_now(run) if run.state == "running" else ""
