"""Which signal is due when, on a made-up clock."""

import signal

from hypothesis import given
from hypothesis import strategies as st

from accelmon.runs.supervisor.stopper import BOOT_GRACE_S, Stopper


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
