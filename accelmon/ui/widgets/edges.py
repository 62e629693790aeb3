"""The first and the last line of the screen."""

from accelmon.text import summaries, units
from accelmon.ui.draw import meters, prose
from accelmon.ui.draw.line import Line, join, key_hint, spread, text
from accelmon.ui.widgets.view import LiveView

_KEYS = (
    ("q", "quit", "app.quit"),
    ("?", "help", "screen.help"),
    ("b", "start", "screen.start"),
    ("s", "stop", "screen.stop"),
    ("d", "doctor", "screen.doctor"),
    ("h", "history", "screen.history"),
    ("p", "processes", "screen.processes"),
    ("f", "findings", "screen.findings"),
    ("1-6", "zoom", "screen.zoom_focused"),
    ("tab", "next pane", "screen.next_pane(1)"),
    ("enter", "details", "screen.details"),
    ("F5", "rescan", "screen.rescan"),
)


class TopLine(LiveView):
    def draw(self, width: int, height: int) -> list[Line]:
        snapshot = self.state.snapshot
        system = snapshot.system
        bar_width = 12 if width >= 140 else 0
        host = text(snapshot.host, "strong")
        memory_share = meters.share(system.memory_used_bytes, system.memory_total_bytes)
        cpu = [
            text("CPU", "dim"),
            meters.bar(meters.share(system.cpu_percent, 100), bar_width),
            text(units.whole(system.cpu_percent, "%")).fit(4),
        ]
        memory = [
            text("RAM", "dim"),
            meters.bar(memory_share, bar_width, meters.FLOW),
            text(units.memory(system.memory_used_bytes, system.memory_total_bytes)),
        ]
        left = join([host.fit(min(host.width, width // 6)), join(cpu), join(memory)], 2)
        left = join([self.state.badge, left])
        room = width - 2 - left.width - 2
        verdict, clock = self._verdict(), text(units.clock(snapshot.time), "dim")
        if verdict.width + clock.width + 2 <= room:  # a problem matters more than the time
            verdict = join([verdict, clock], 2)
        return [text(" ") + left + "  " + verdict.fit(room, right=True)]

    def _verdict(self) -> Line:
        problems = self.state.problems
        if problems:
            more = text(f" +{len(problems) - 1}" if len(problems) > 1 else "", "dim")
            worst = prose.marked(problems[0].severity, problems[0].title)
            return (worst + more).clickable("screen.findings")
        if any(probe.state == "starting" for probe in self.state.snapshot.probes):
            return text("probing…", "dim")
        return prose.marked("good", "no problems")


class Banner(LiveView):
    """A line across the screen while a run is stalled, or its stop is held back."""

    def draw(self, width: int, height: int) -> list[Line]:
        if not (runs := self.state.alarming_runs):
            return []
        run = next((run for run in runs if run is self.state.selected_run), runs[0])
        if run.stop_is_held:
            words, keys = f"▲ Run {run.id}'s stop waits: {run.waiting}", "s force"
        else:
            stall = summaries.stall(run.stalls[-1]) if run.stalls else units.UNKNOWN
            words, keys = f"✖ Run {run.id} stalled for {stall}", "f evidence"
        more = f" (+{len(runs) - 1})" if len(runs) > 1 else ""
        line = spread(text(f" {words}{more}"), text(f"{keys} "), width)
        return [line.inked("banner").clickable("screen.findings")]


class KeyLine(LiveView):
    def draw(self, width: int, height: int) -> list[Line]:
        if not self.screen.is_active:  # a dialog has the keys
            return []
        if self.state.notice:
            return [text(" ") + self.state.notice]
        keys = [key_hint(*key) for key in _KEYS if not (self.state.readonly and key[0] in "bs")]
        while len(keys) > 2 and join(keys, 2).width > width - 2:
            keys.pop()
        line = join(keys, 3 if join(keys, 3).width <= width - 2 else 2)
        return [text(" ") + line]
