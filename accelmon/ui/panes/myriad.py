"""Myriad sticks, a line each."""

from collections.abc import Sequence

from accelmon.model import keys
from accelmon.model.device import Device
from accelmon.text import facts, summaries, units
from accelmon.ui.draw.columns import Column, Table
from accelmon.ui.draw.line import Ink, Line, join, text
from accelmon.ui.keys import hint
from accelmon.ui.screens.details import Details
from accelmon.ui.widgets.pane import ProbePane

_STATE_INKS: dict[str, Ink] = {"booted": "good", "missing": "bad", "wedged": "bad", "idle": "plain"}
_NOTES = {"myriad-flapping": "▲ flapping", "myriad-slow-link": "▲ USB 2"}


class MyriadPane(ProbePane[Device]):
    TITLE = "Myriad USB"
    PROBE = "myriad"

    def items(self) -> Sequence[Device]:
        return self.state.snapshot.sticks

    def details_of(self, item: Device) -> Details:
        state, title = self.state, summaries.device_label(item)
        return Details(
            state, title, lambda: facts.of_listed(state.snapshot, item.id, facts.of_stick)
        )

    def selected(self) -> Device | None:
        """Without the focus, the first stick that needs recovery goes before the cursor's."""
        broken = [stick for stick in self.items() if stick.needs_recovery]
        return broken[0] if broken and not self.has_focus else super().selected()

    def draw_items(self, items: Sequence[Device], width: int, height: int) -> list[Line]:
        port_width, state_width = max(len(s.id) for s in items), max(len(s.state) for s in items)
        columns = [Column("port", port_width), Column("model", 8), Column("state", state_width)]
        table = Table(columns, width - 2)
        can_recover = not self.state.readonly and any(stick.needs_recovery for stick in items)
        remark = f"{hint(keys.RECOVER)} · {hint(keys.DISMISS)}" if can_recover else ""
        return self.scrolled(lambda stick: self._row(stick, table), room=height, remark=remark)

    def summarize_items(self, items: Sequence[Device], width: int) -> Line:
        return join((text(f"{stick.id} ", "strong") + _state(stick) for stick in items), 2)

    def _row(self, stick: Device, table: Table) -> Line:
        cells = {"port": text(stick.id, "strong"), "model": text(summaries.device_name(stick))}
        state = _state(stick)
        if stick.usb is None:
            return table.row_ending_in(cells, state + text(f" {stick.reason or ''}", "dim"))
        finding_ids = {finding.id for finding in self.state.snapshot.findings_about(stick.id)}
        speed_ink: Ink = "warn" if "myriad-slow-link" in finding_ids else "plain"
        speed = text(units.link_speed(stick.usb.speed_mbps), speed_ink)
        notes = [text(note, "warn") for id_, note in _NOTES.items() if id_ in finding_ids]
        remark = join([speed, text(self.state.holder_of(stick)), *notes], table.gap)
        return table.row_ending_in(cells | {"state": state}, remark)


def _state(stick: Device) -> Line:
    return text(stick.state, _STATE_INKS.get(stick.state, "warn"))
