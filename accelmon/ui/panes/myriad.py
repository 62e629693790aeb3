"""Myriad sticks, a line each."""

from collections.abc import Callable, Sequence

from accelmon.model.device import Device
from accelmon.text import facts, summaries, units
from accelmon.text.facts import Facts
from accelmon.ui.draw.columns import Column, Table
from accelmon.ui.draw.line import Ink, Line, text
from accelmon.ui.panes.pane import ProbePane

_STATE_INKS: dict[str, Ink] = {"booted": "good", "missing": "bad", "wedged": "bad", "idle": "plain"}


class MyriadPane(ProbePane[Device]):
    TITLE = "Myriad USB"
    PROBE = "myriad"

    def items(self) -> Sequence[Device]:
        return self.state.snapshot.sticks

    def describe(self, item: Device) -> tuple[str, Callable[[], Facts]]:
        return summaries.device_label(item), lambda: self.device_facts(item.id, facts.of_stick)

    def draw_items(self, items: Sequence[Device], width: int, height: int) -> list[Line]:
        port_width, state_width = max(len(s.id) for s in items), max(len(s.state) for s in items)
        table = Table(
            [
                Column("port", port_width, port_width + 1),
                Column("model", 8, 10),
                Column("state", state_width, 11),
                Column("speed", 8, right=True),
                Column("usb id", 11, right=True, expendable=1),
            ],
            width - 2,
        )
        return self.scrolled(lambda stick: [_row(stick, table)], room=height)


def _row(stick: Device, table: Table) -> Line:
    cells = {"port": text(stick.id, "strong"), "model": text(summaries.device_name(stick))}
    state = text(stick.state, _STATE_INKS.get(stick.state, "warn"))
    if stick.usb is None:
        return table.row_ending_in(cells, state + text(f" {stick.reason or ''}", "dim"))
    cells |= {
        "state": state,
        "speed": text(units.link_speed(stick.usb.speed_mbps)),
        "usb id": text(f"03e7:{stick.usb.product_id}", "dim"),
    }
    return table.row(cells)
