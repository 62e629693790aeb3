"""The pure state machines of supervision, on a made-up clock."""

import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelmon.model.device import UsbLink
from accelmon.probes.linux import processes
from accelmon.probes.myriad import stick_states
from accelmon.runs.supervisor.stopper import BOOT_GRACE_S, Stopper
from accelmon.runs.supervisor.watchdog import (
    BENCHMARK_DEADLINES,
    Activity,
    Watchdog,
    program_deadlines,
)

TICK_S = 0.1
ASLEEP = Activity()
BUSY = Activity(cpu_s=TICK_S, worked=True, runnable=True)
STARVED = Activity(cpu_s=TICK_S / 100, runnable=True)


def until_alarm_s(watchdog, signs, timeout_s):
    for tick in range(1, round(timeout_s / TICK_S) + 1):
        watchdog.tick(TICK_S, signs)
        if watchdog.alarm:
            return tick * TICK_S
    return None


def measuring(usual_s, longest_pause_s=None):
    watchdog = Watchdog(BENCHMARK_DEADLINES, longest_pause_s)
    watchdog.enter("measure")
    watchdog.expect(usual_s)
    return watchdog


@given(st.floats(0, 0.1), st.sampled_from([ASLEEP, BUSY, Activity(stopped=True)]))
def test_a_fast_run_stalls_within_two_seconds_and_recovers_with_its_next_result(usual_s, signs):
    watchdog = measuring(usual_s)

    assert 1.5 < until_alarm_s(watchdog, signs, 10) <= 2
    watchdog.expect(usual_s)
    assert watchdog.alarm is None


@given(st.floats(0.001, 20), st.lists(st.floats(0.3, 4), max_size=8))
def test_the_limit_follows_the_runs_own_latency(usual_s, multiples):
    watchdog = measuring(usual_s)
    for multiple in multiples:
        assert until_alarm_s(watchdog, BUSY, 0.4 + usual_s * multiple) is None
        watchdog.expect(usual_s)

    assert until_alarm_s(watchdog, BUSY, 2 + 5 * usual_s)


@pytest.mark.parametrize("phase", ["load", "boot", "compile", "first-inference", "shutdown"])
def test_each_phase_has_a_deadline_for_idling_and_a_longer_one_for_working(phase):
    for signs, expected_s in zip((ASLEEP, BUSY), BENCHMARK_DEADLINES[phase], strict=True):
        watchdog = Watchdog(BENCHMARK_DEADLINES, None)
        watchdog.enter(phase)

        assert until_alarm_s(watchdog, signs, 4000) == pytest.approx(expected_s, abs=0.11)


@pytest.mark.parametrize("signs", [STARVED, Activity(excused=True)])
def test_waiting_for_a_cpu_or_for_its_turn_is_no_stall(signs):
    assert until_alarm_s(measuring(0.01), signs, 60) is None


@given(st.floats(1.01, 1e6))
def test_a_suspend_is_no_stall_but_a_hang_after_it_is(asleep_s):
    watchdog = measuring(0.01)

    watchdog.tick(asleep_s, ASLEEP)

    assert watchdog.alarm is None
    assert 2.5 < until_alarm_s(watchdog, ASLEEP, 10) <= 7.2


def test_longest_pause_raises_the_limit():
    assert until_alarm_s(measuring(0.01, longest_pause_s=20), ASLEEP, 30) == pytest.approx(
        20, abs=0.11
    )


@pytest.mark.parametrize(("reports", "alarm_s"), [(3, None), (10, pytest.approx(2, abs=0.11))])
def test_a_busy_program_stalls_only_once_it_has_shown_a_steady_pace(reports, alarm_s):
    watchdog = Watchdog(program_deadlines(30), None)
    for _ in range(reports):
        assert until_alarm_s(watchdog, BUSY, 0.3) is None
        watchdog.progressed()

    assert until_alarm_s(watchdog, BUSY, 100) == alarm_s


@given(st.lists(st.tuples(st.floats(0, 9), st.sampled_from(["none", "may-boot", "booting"]))))
def test_no_signal_is_due_during_a_boot_until_the_grace_is_over(steps):
    stopper, now_s, sent = Stopper(signal.SIGINT, 3, 0), 0, []
    for elapsed_s, danger in steps:
        now_s += elapsed_s
        number = stopper.step(now_s, danger)
        if now_s < BOOT_GRACE_S and (danger == "booting" or (danger == "may-boot" and not sent)):
            assert number is None
        elif not sent:
            assert number == signal.SIGINT
        sent += [number] if number else []

    assert sent[:3] == [signal.SIGINT, signal.SIGTERM, signal.SIGKILL][: len(sent)]


def test_after_a_minute_the_stop_goes_ahead_and_in_the_end_it_gives_up():
    stopper = Stopper(signal.SIGTERM, 3, 0)

    assert (stopper.step(59, "booting"), stopper.held_s) == (None, 1)
    assert (stopper.step(60, "booting"), stopper.held_s) == (signal.SIGTERM, None)
    assert [stopper.step(now_s, "booting") for now_s in (62, 63)] == [None, signal.SIGKILL]
    assert [stopper.survived_sigkill(now_s) for now_s in (70, 74)] == [False, True]


def follow(*looks):
    """Each look is (time, product id or None, whether the mutex is held)."""
    memory, sticks = {}, []
    for now, product_id, booting in looks:
        link = product_id and UsbLink(path="1-2", product_id=product_id, node=product_id)
        memory = stick_states.advance(memory, {"1-2": link} if link else {}, booting, now)
        sticks += [stick_states.describe(port, known, link, now) for port, known in memory.items()]
    return sticks


def test_a_boot_reads_booting_through_its_gap_and_repeated_boots_are_no_flapping():
    cycle = [("2485", False), ("2485", True), (None, True), ("f63b", True), (None, False)]

    sticks = follow(*((now, *look) for now, look in enumerate(cycle * 4)))

    assert [stick.state for stick in sticks[:5]] == [
        "idle",
        "booting",
        "booting",
        "booted",
        "missing",
    ]
    assert {stick.name for stick in sticks} == {"Myriad X"}
    assert not any(stick.story.flapping for stick in sticks)


def test_a_stick_that_keeps_dropping_out_is_flapping_for_a_minute():
    looks = [(now, None if now % 2 else "2485", False) for now in range(7)]

    sticks = follow(*looks, (100, "2485", False))

    assert [stick.story.flapping for stick in sticks[-3:]] == [False, True, False]


def test_a_booted_stick_that_nothing_holds_is_wedged_once_its_watchdog_is_overdue():
    sticks = follow((0, "f63b", False), (20, "f63b", False), (31, "f63b", False))

    assert [stick.state for stick in sticks] == ["booted", "booted", "wedged"]


@given(st.lists(st.tuples(st.sampled_from(["2485", "f63b", None]), st.booleans()), max_size=40))
def test_a_stick_once_seen_stays_listed_and_is_never_present_when_it_is_not(looks):
    looks = [("2485", False), *looks]

    sticks = follow(*((now / 2, *look) for now, look in enumerate(looks)))

    for stick, (product_id, booting) in zip(sticks, looks, strict=True):
        usual = {"2485": "idle", "f63b": "booted", None: "missing"}[product_id]
        assert stick.state in ({usual, "booting"} if booting and usual != "booted" else {usual})


@given(st.text())
def test_a_process_may_have_any_name(name):
    fields = "S 7 8 9 0 -1 0 0 0 0 0 100 100 50 50 20 0 3 0 12345 0"

    task = processes.parse_stat(f"42 ({name}) {fields}\n")

    assert (task.pid, task.name, task.parent, task.session) == (42, name, 7, 9)
    assert (task.cpu_s, task.threads, task.start_ticks) == (3, 3, 12345)
