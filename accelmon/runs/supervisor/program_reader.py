"""Reading phase and throughput from any program's output. No I/O; the caller brings the clock."""

import codecs
import math
import re
from collections.abc import Sequence
from dataclasses import replace

from accelmon.model.run import Phase, Sample
from accelmon.runs.supervisor.status import Status
from accelmon.runs.supervisor.watchdog import Watchdog
from accelmon.settings.config import LATENCY_GROUPS, Pattern
from accelmon.text.safe import without_escapes

MOST_LINE_CHARACTERS = 1000  # of a longer line, the end is read
_SAMPLE_EVERY_S = 0.5
_MOST_RESULTS = 200
_SECONDS_IN = {"s": 1, "seconds": 1, "ms": 1e-3, "milli-seconds": 1e-3, "us": 1e-6}
_MULTIPLES = {"k": 1e3, "M": 1e6, "G": 1e9}

Groups = dict[str, str | None]


class ProgramReader:
    def __init__(self, status: Status, watchdog: Watchdog, patterns: Sequence[Pattern]) -> None:
        self._status = status
        self._watchdog = watchdog
        self._patterns = [(pattern, re.compile(pattern.match)) for pattern in patterns]
        self._decoders = [codecs.getincrementaldecoder("utf-8")("replace") for _ in range(2)]
        self._partial = ["", ""]
        self._drawing = ["", ""]  # the line that is being redrawn in place, if any
        self._samples: list[Sample] = []
        self._first_s: float | None = None
        self._sampled_s = 0.0
        self._count: float | None = None
        self._total: float | None = None
        self._sampled_count: float | None = None
        self._work = 0.0  # rate × time, so far
        self._working_s = 0.0
        self._earlier_count = 0.0  # in the bars before this one
        self._has_result = False

    def feed(self, stream: int, data: bytes, now_s: float) -> list[Sample]:
        self._watchdog.heard_output()
        fresh = self._decoders[stream].decode(data)
        text = self._partial[stream] + fresh
        *lines, partial = text.replace("\r", "\n").split("\n")
        if likely := [entry for entry in self._patterns if entry[0].contains in text]:
            for line in lines:
                self._read_line(line, likely, now_s)
            # A progress bar's newest drawing has no line end. A bracket shows that it is whole.
            if partial.rstrip(" \x1b[A").endswith("]") and self._read_line(partial, likely, now_s):
                partial = ""
        self._partial[stream] = partial[-MOST_LINE_CHARACTERS:]
        self._notice_closed_bar(stream, fresh)
        samples, self._samples = self._samples, []
        return samples

    def _notice_closed_bar(self, stream: int, fresh: str) -> None:
        """A bar with no total, or one that is left early, shows its end only by a line feed."""
        _, redrawn, drawing = (self._drawing[stream] + fresh).rpartition("\r")
        line, ended, _ = drawing.partition("\n")
        if redrawn and ended and line.rstrip(" ").endswith("]"):
            self._watchdog.lose_pace()
        self._drawing[stream] = "" if ended or not redrawn else "\r" + line[-MOST_LINE_CHARACTERS:]

    def _read_line(
        self, line: str, patterns: list[tuple[Pattern, re.Pattern[str]]], now_s: float
    ) -> bool:
        line = without_escapes(line[-MOST_LINE_CHARACTERS:])
        for pattern, expression in patterns:
            if pattern.contains in line and (match := expression.search(line)):
                if pattern.phase:
                    self._enter(pattern.phase, now_s)
                if pattern.kind == "progress":
                    self._progress(pattern, match.groupdict(), now_s)
                elif pattern.kind == "result":
                    self._result(pattern, match.groupdict())
                return True
        return False

    def _enter(self, phase: Phase, now_s: float) -> None:
        if phase != self._status.run.phase:
            self._status.enter(phase, now_s)
            self._watchdog.enter(phase)

    def _progress(self, pattern: Pattern, groups: Groups, now_s: float) -> None:
        count, total = _number(groups.get("count")), _number(groups.get("total"))
        rate = _rate(groups)
        rounded = (groups.get("count") or "")[-1:] in _MULTIPLES  # 1.2k stays so for a while
        if count is not None and count == self._count and not rounded:
            return  # the same line drawn again is no progress
        if self._status.run.phase != "boot":
            self._enter(pattern.phase or "measure", now_s)
        if self._first_s is None:
            self._first_s, self._sampled_count = now_s, count
        elif count is not None and count < (self._count or 0):  # the next bar
            self._earlier_count += self._count or 0
            self._sample(0.0, now_s - self._first_s, count, counts=False)
        elif self._watchdog.alarm:  # draw the stall as the nothing that it was
            self._sample(0.0, now_s - self._first_s, self._count)
        if total != self._total:  # another bar, whose count says nothing about the last one's
            self._sampled_count = count
        self._count, self._total = count, total
        self._watchdog.progressed()
        complete = count is not None and total is not None and count >= total
        if complete:
            self._watchdog.lose_pace()
        self._status.update(
            inferences=(self._status.run.inferences or 0) + 1
            if count is None
            else round(self._earlier_count + count),
            progress_percent=min(100.0, 100 * count / total) if total and count else None,
        )
        self._measure(rate, count, now_s - self._first_s, force=complete)
        if self._status.run.current_fps is not None and not self._has_result:
            self._status.update(throughput_unit=_unit(pattern, groups))

    def _measure(self, rate: float | None, count: float | None, at_s: float, force: bool) -> None:
        window_s = at_s - self._sampled_s
        due = window_s >= _SAMPLE_EVERY_S or (force and window_s > 0)
        if due and count is not None and self._sampled_count is not None:
            # A program's own rate is smoothed, so its mean would be off. Counting is exact.
            counted = (count - self._sampled_count) / window_s
            rate = counted if counted > 0 else rate
        if due and rate is None:
            self._sampled_s, self._sampled_count = at_s, count
        if rate is None:
            return
        if due:
            self._sample(rate, at_s, count)
        self._status.update(current_fps=rate, measured_s=at_s)
        if not self._has_result:
            mean = self._work / self._working_s if self._working_s else rate
            self._status.update(throughput_fps=mean)

    def _sample(self, rate: float, at_s: float, count: float | None, counts: bool = True) -> None:
        """The time between two bars is drawn, but left out of the mean."""
        if counts:
            self._work += rate * (at_s - self._sampled_s)
            self._working_s += at_s - self._sampled_s
        self._sampled_s, self._sampled_count = at_s, count
        self._samples.append(Sample(measured_s=at_s, fps=rate))

    def _result(self, pattern: Pattern, groups: Groups) -> None:
        run = self._status.run
        self._watchdog.lose_pace()
        if (rate := _rate(groups)) is not None:
            self._has_result = True
            self._status.update(throughput_fps=rate, throughput_unit=_unit(pattern, groups))
            if (label := groups.get("label")) and len(run.results) < _MOST_RESULTS:
                repeats = sum(known.split(" #")[0] == label for known in run.results)
                name = f"{label} #{repeats + 1}" if repeats else label
                self._status.update(results=run.results | {name: rate})
        if (count := _number(groups.get("count"))) is not None:
            self._status.update(inferences=round(count))
        if devices := groups.get("devices"):
            self._status.update(execution_devices=tuple(re.findall(r"[\w.-]+", devices)))
        to_ms = 1000 * _SECONDS_IN.get(groups.get("time_unit") or "ms", 1e-3)
        given = ((name, _number(groups.get(name))) for name in LATENCY_GROUPS)
        latencies = {name: value * to_ms for name, value in given if value is not None}
        self._status.update(latency_ms=replace(run.latency_ms, **latencies))


def _rate(groups: Groups) -> float | None:
    if period := _number(groups.get("period")):
        return _sane(1 / (period * _SECONDS_IN.get(groups.get("time_unit") or "s", 1)))
    return _number(groups.get("rate"))


def _unit(pattern: Pattern, groups: Groups) -> str:
    unit = (groups.get("unit") or "")[:12]
    return unit if unit in ("FPS", "qps") else f"{unit}/s" if unit else pattern.unit


def _number(text: str | None) -> float | None:
    if not text:
        return None
    multiple = _MULTIPLES.get(text[-1])
    try:
        return _sane(float(text[:-1]) * multiple if multiple else float(text))
    except ValueError:
        return None


def _sane(value: float) -> float | None:
    return value if math.isfinite(value) and (value == 0 or 1e-12 < value < 1e15) else None
