"""How a log ends: the line that killed the program, and the lines that belong with it.

The log is read backwards, to the last sign that the program was well. What is found on the way
falls into bursts. The last burst that gives a reason is the failure, and its first reason the root.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile

from accelmon.diagnose.logs import roles, stacks
from accelmon.diagnose.logs.passage import LogLine, around
from accelmon.diagnose.logs.roles import LineReading, LineRole
from accelmon.model.finding import FatalLine
from accelmon.model.why import Frame
from accelmon.text.log_prefix import without_prefix

_SIGNS_OF_LIFE = {LineRole.PROGRESS: 1, LineRole.READY: 5}
_ALIVE = 5  # bars are often drawn once more after the error
# Distances, in ordinary lines. Stack traces don't count.
_BURST_GAP = 12
_CASCADE_GAP = 2
_REACH = 80  # from a death back to an error that may explain it
_MAX_GAP = 300
_MAX_AFTER = {LineRole.ERROR: 15, LineRole.COMPLAINT: 2}  # if nothing else shows that it died
_MAX_EXCERPT_LINES = 50  # a shorter log may have been cut out for its last error
_STOPPING_LINES = 25  # that a program prints between SIGTERM and its end
_CALM_LINES = 15  # more than a program logs as it cleans up
_MESSAGE_LINES = 8
_MAX_NEARBY = 40
_MAX_CHAIN_MARKS = 60
_REASONS = (LineRole.RAISED, LineRole.ERROR, LineRole.COMPLAINT)
_DEATHS = (LineRole.KILLED, LineRole.CRASHED, LineRole.WRAPPER, LineRole.ECHO)
_CHAINED = re.compile(r"During handling of the above|The above exception was the direct")
_CONTROL_FLOW = re.compile(r"\b(?:KeyError|IndexError|AttributeError|StopIteration|Empty)\b|Error$")
_TRIES_AGAIN = re.compile(r"fall(?:ing|s)? ?back|retry", re.IGNORECASE)
_IMPORT_ERROR = re.compile(r"(?:Import|ModuleNotFound)Error")
# A script goes on to its next command. `sh -c`, whose caller then raises, names no script.
_OF_A_SCRIPT = re.compile(
    r"(?!(?:\S*/)?(?:ba|da|z)?sh: )\S+: (?:line )?\d+: |CommandNotFoundError|CondaError"
)
_TOLD_TO_STOP = re.compile(r"(?i)(?:received|caught|got) (?:signal\W{1,3})?(?:15\b|sigterm)")
_INTERRUPTION = re.compile(r"KeyboardInterrupt|SystemExit|[\w.]*CancelledError")
_IGNORED = re.compile(r"Exception ignored|--- Logging error|Error in atexit")
# It tells only that a step failed, which the library beneath will have logged the reason for.
_SECOND_HAND = re.compile(
    r"(?:assert|check failed).*(?:!= ?null|is not none)"
    r"|: +(?:failed|unable) to (?:create|load|init|build|open|deserialize)[a-z ]*\.?$",
    re.IGNORECASE,
)
_GIVES_UP = re.compile(
    r"exiting|abort|giving up|shutting down|terminat|stopping|quitting|fatal|crash|Traceback \("
    r"|application shutdown"
    r"|\| 500 \||\b500 Internal|(?:training|job|run|build|inference) failed|^\S+@\S+:.*[$#]",
    re.IGNORECASE,
)
_FIGURES = re.compile(r"\b[^\W\d]*\d\w*")
_CPP_PARAMETERS = re.compile(r"(?<=\w)\((?=[^()]*::)[^()]{60,}\)")  # they push the reason out
_NESTED = re.compile(r"Exception from \S+:$")  # OpenVINO's, whose innermost comes last
_HEADING = re.compile(
    r"terminate called after.*'$|(?:Exception from|failed at|panicked at) \S+:$"
    r"|^[\w.]*(?:Error|Exception):$|validation errors? for \w+$|following error:$"
)


@dataclass(frozen=True)
class LogEnding:
    fatal_line: FatalLine | None = None
    message: tuple[LogLine, ...] = ()  # that line, its continuation and its chain of exceptions
    nearby: tuple[LogLine, ...] = ()  # the other errors of its burst
    is_explicit: bool = False  # it was raised, or is a kill
    alive_at: int = 0  # the number of the last line that shows the program to be well
    is_well: bool = False  # there is no fatal line, and that one reports progress or success


@dataclass(frozen=True)
class _Mark:
    index: int
    role: LineRole
    distance: int  # from the log's end


def find(lines: list[LogLine], is_harmless: Callable[[str], bool], has_failed: bool) -> LogEnding:
    return _Finder(lines, is_harmless).ending(has_failed)


class _Finder:
    def __init__(self, lines: list[LogLine], is_harmless: Callable[[str], bool]) -> None:
        self._lines = lines
        self._texts = [line.text for line in lines]
        self._is_harmless = is_harmless
        self._is_source = cache(self._quotes_source)
        self._reading = cache(self._read)
        self._alive_at = 0
        self._has_life = False

    def ending(self, has_failed: bool) -> LogEnding:
        bursts = self._bursts()
        well = LogEnding(alive_at=self._alive_at, is_well=self._has_life and not has_failed)
        if not (chosen := self._choose(bursts)):
            return well
        burst = next(each for each in bursts if chosen in each)
        if not has_failed and self._is_mere_error(chosen, bursts):
            return well
        if not has_failed and self._went_on(chosen, bursts):
            return replace(well, alive_at=self._lines[-1].number)
        chain = self._chain(chosen, burst)
        # What a chain begins with may be no more than a lookup that was expected to fail.
        telling = (each for each in chain if not _CONTROL_FLOW.search(self._texts[each.index]))
        root = next((each for each in telling if each.role is chosen.role), chosen)
        frames = (self._own_frame(each.index) for each in (root, *chain))
        own_frame = next(filter(None, frames), None)
        is_explicit = root.role in (LineRole.RAISED, LineRole.KILLED)
        if logged := self._logged_reason(root, burst):
            root, chain = logged, [logged, *chain]
        index = self._past_headings(root.index)
        offset = self._reading(index).offset if index == root.index else 0
        line = self._texts[index]
        text = around(line[:offset] + _CPP_PARAMETERS.sub("(…)", line[offset:]), offset)
        closest = sorted(burst, key=lambda each: abs(each.index - root.index))[:_MAX_NEARBY]
        return LogEnding(
            FatalLine(number=self._lines[index].number, text=text, own_frame=own_frame),
            message=self._messages(chain),
            nearby=(*self._lead_in(closest), *self._messages(closest)),
            is_explicit=is_explicit,
            alive_at=self._alive_at,
        )

    def _is_mere_error(self, chosen: _Mark, bursts: list[list[_Mark]]) -> bool:
        """An error or two, however often, in a program that was at work and may be so still."""
        if any(each.role not in _MAX_AFTER for burst in bursts for each in burst):
            return False
        burst = next(each for each in bursts if chosen in each)
        wordings = {_FIGURES.sub("", self._message(each.index)) for each in burst}
        was_at_work = self._alive_at or chosen.index >= _MAX_EXCERPT_LINES
        gives_up = any(map(_GIVES_UP.search, self._texts[chosen.index :]))
        return bool(was_at_work) and len(wordings) <= (2 if self._has_life else 1) and not gives_up

    def _went_on(self, chosen: _Mark, bursts: list[list[_Mark]]) -> bool:
        """It logged calmly and did some work afterwards, or lived to obey SIGTERM."""
        if chosen.role is LineRole.ECHO:  # its parts miss each other as they stop
            before = self._texts[max(0, chosen.index - _STOPPING_LINES) : chosen.index]
            return any(map(_TOLD_TO_STOP.search, before))
        if any(_first(burst, *_DEATHS) for burst in bursts):
            return False
        last = _first(bursts[0][::-1], chosen.role) or bursts[0][-1]
        after = [at for at in range(last.index + 1, len(self._texts)) if not self._is_stack(at)]
        if any(_TOLD_TO_STOP.search(self._texts[at]) for at in after[_BURST_GAP:]):
            return True
        readings = [self._reading(at) for at in after]
        works = any(each.role is LineRole.PROGRESS for each in readings[_BURST_GAP:])
        return works and sum(each.is_calm for each in readings) >= _CALM_LINES

    def _logged_reason(self, raised: _Mark, burst: list[_Mark]) -> _Mark | None:
        before = [each for each in burst if each.index < raised.index]
        last = _first(before[::-1], LineRole.ERROR)
        if raised.role is not LineRole.RAISED or not last:
            return None
        is_adjacent = last.distance - raised.distance <= _CASCADE_GAP
        is_second_hand = _SECOND_HAND.search(self._texts[self._past_headings(raised.index)])
        # An error that only introduces a traceback is no reason.
        is_heading = self._is_stack(last.index + 1) and not _first(before[:-1], LineRole.ERROR)
        if is_adjacent and is_second_hand and not is_heading:
            return self._opening(before, LineRole.ERROR)
        return None

    def _own_frame(self, index: int) -> Frame | None:
        above = takewhile(
            lambda at: self._reading(at).role is LineRole.STACK, reversed(range(index))
        )
        return stacks.own_frame(self._texts[index], (self._texts[at] for at in above))

    def _bursts(self) -> list[list[_Mark]]:
        """The last first, each in the log's order."""
        bursts: list[list[_Mark]] = []
        for mark in self._marks():
            if not bursts or mark.distance - bursts[-1][0].distance > _BURST_GAP:
                bursts.append([])
            bursts[-1].insert(0, mark)
        return bursts

    def _marks(self) -> Iterator[_Mark]:
        distance = gap = life = 0
        seen: set[LineRole] = set()
        for index in reversed(range(len(self._lines))):
            role = self._reading(index).role
            if role in _DEATHS or (role in _REASONS and not self._was_survived(index)):
                yield _Mark(index, role, distance)
                seen.add(role)
                gap, life = 0, life if role in _MAX_AFTER else 0
            elif role is not LineRole.STACK:
                distance, gap, life = distance + 1, gap + 1, life + _SIGNS_OF_LIFE.get(role, 0)
            # The other ranks may go on working for a while after one has failed.
            seeks_first_rank = LineRole.ECHO in seen and seen.isdisjoint(
                (LineRole.RAISED, LineRole.KILLED)
            )
            if gap > _MAX_GAP or (life >= _ALIVE and not seeks_first_rank):
                self._alive_at, self._has_life = self._lines[index].number, life >= _ALIVE
                return
            if LineRole.RAISED in seen and self._starts_again(index):
                return

    def _starts_again(self, index: int) -> bool:
        """Runs that append to one file begin with the same line."""
        first = self._lines[0]
        is_same = first.number == 1 and without_prefix(first.text) == self._message(index)
        return is_same and " " in self._message(index) and self._reading(0).role is LineRole.PLAIN

    def _message(self, index: int) -> str:
        return without_prefix(self._texts[index])

    def _choose(self, bursts: list[list[_Mark]]) -> _Mark | None:
        death = next((each for each in bursts if _first(each, *_DEATHS)), [])
        in_reach = [
            each for each in bursts if death and 0 <= each[-1].distance - death[0].distance < _REACH
        ]
        # A death that follows an error of its own needs no reason from long before.
        is_explained = _first(death, LineRole.ERROR) and not _first(death, LineRole.ECHO)
        for burst in bursts:
            if is_explained and burst[-1].distance - death[0].distance >= _REACH:
                break
            if chosen := self._first_reason(burst):
                return chosen
        if death:
            errors = (self._opening(each, LineRole.ERROR) for each in (death, *in_reach))
            rest = (self._opening(death, each) for each in (LineRole.COMPLAINT, *_DEATHS))
            return next(filter(None, (*errors, *rest)))
        for role, most in _MAX_AFTER.items():
            for burst in bursts:
                if any(each.role is role and each.distance <= most for each in burst):
                    return self._opening(burst, role)
        return None

    def _first_reason(self, burst: list[_Mark]) -> _Mark | None:
        reasons = [each for each in burst if each.role in (LineRole.RAISED, LineRole.KILLED)]
        reasons = [
            each for each in reasons if not _OF_A_SCRIPT.match(self._message(each.index))
        ] or reasons
        is_one_process = not _first(burst, LineRole.ECHO)
        for mark in reasons:
            went_on = mark.distance - reasons[-1].distance > _CASCADE_GAP + 2
            is_optional = went_on and _IMPORT_ERROR.search(self._texts[mark.index])
            is_chained = any(map(_CHAINED.search, self._texts[mark.index : mark.index + 4]))
            if is_chained or not (is_optional and is_one_process):
                return mark
        if crashed := _first(burst, LineRole.CRASHED):
            just_before = [each for each in burst if each.distance <= crashed.distance + 1]
            return _first(just_before, LineRole.ERROR, LineRole.CRASHED)
        return None

    def _opening(self, burst: list[_Mark], role: LineRole) -> _Mark | None:
        """Errors cascade, so the first of the last unbroken run of them says most."""
        marks = [each for each in burst if each.role is role]
        run = marks[-1:]
        for mark in reversed(marks[:-1]):
            if mark.distance - run[0].distance > _CASCADE_GAP:
                break
            run.insert(0, mark)
        return run[0] if run else None

    def _chain(self, first: _Mark, burst: list[_Mark]) -> list[_Mark]:
        """The exceptions that are linked to it. Python prints the root first, and Java last."""
        chain = [first]
        for mark in [each for each in burst if each.index > first.index][:_MAX_CHAIN_MARKS]:
            if "Caused by: " in self._texts[mark.index]:
                chain.insert(0, mark)
            elif mark.role in _MAX_AFTER:
                continue
            elif any(map(_CHAINED.search, self._texts[chain[-1].index : mark.index])):
                chain.append(mark)
        return chain

    def _past_headings(self, index: int) -> int:
        """A line such as `terminate called after throwing` leaves the reason to the next."""
        while (
            index + 1 < len(self._lines)
            and (_HEADING.search(self._message(index)) or _NESTED.match(self._message(index + 1)))
            and self._reading(index + 1).role not in (LineRole.STACK, *_DEATHS)
        ):
            index += 1
        return index

    def _messages(self, marks: list[_Mark]) -> tuple[LogLine, ...]:
        def continues(index: int) -> bool:
            reading = self._reading(index)
            return reading.role not in (LineRole.STACK, *_DEATHS) and not reading.is_calm

        indexes = {mark.index for mark in marks}
        for mark in marks:
            after = range(mark.index + 1, min(mark.index + _MESSAGE_LINES, len(self._lines)))
            indexes.update(takewhile(continues, after))
        return tuple(self._lines[index] for index in sorted(indexes))

    def _lead_in(self, marks: list[_Mark]) -> list[LogLine]:
        """A reason is often printed just before the first error, with no mark of its own."""
        before = min(mark.index for mark in marks) - 1
        is_plain = before >= 0 and self._reading(before) == LineReading(LineRole.PLAIN)
        return [self._lines[before]] if is_plain else []

    def _was_survived(self, index: int) -> bool:
        start = min(takewhile(self._is_stack, reversed(range(index))), default=index)
        if any(map(_IGNORED.search, self._texts[max(0, start - 1) : start + 1])):
            return True
        is_raised = self._reading(index).role is LineRole.RAISED
        if not is_raised and self._introduces_an_interruption(index):
            return True
        for later in range(index + 1, min(index + 3, len(self._lines))):
            role = self._reading(later).role
            if role in (LineRole.RAISED, *_DEATHS):
                break
            if role is LineRole.CARRIES_ON and (
                not is_raised or _TRIES_AGAIN.search(self._texts[later])
            ):
                return True
        return self._is_harmless(self._texts[index])

    def _introduces_an_interruption(self, index: int) -> bool:
        frames = list(takewhile(self._is_stack, range(index + 1, len(self._lines) - 1)))
        has_frames = stacks.has_python_frame([self._texts[at] for at in frames])
        return has_frames and bool(_INTERRUPTION.match(self._message(frames[-1] + 1)))

    def _read(self, index: int) -> LineReading:
        if self._is_source(index):
            return LineReading(LineRole.STACK)
        after_frames = stacks.has_python_frame(self._before(index)) and self._is_stack(index - 1)
        reading = roles.read(self._texts[index], after_frames=after_frames)
        if reading.role in _MAX_AFTER and 0 < index == len(self._texts) - 1:
            previous, last = self._texts[-2:]
            if previous.startswith(last) and previous != last:  # it was cut off before its message
                return LineReading(LineRole.PLAIN)
        return reading

    def _is_stack(self, index: int) -> bool:
        return self._is_source(index) or stacks.is_frame(self._message(index))

    def _quotes_source(self, index: int) -> bool:
        return stacks.quotes_source(self._texts[index], self._before(index))

    def _before(self, index: int) -> list[str]:
        return self._texts[max(0, index - stacks.LINES_PER_FRAME) : index]


def _first(marks: list[_Mark], *wanted: LineRole) -> _Mark | None:
    return next((mark for mark in marks if mark.role in wanted), None)
