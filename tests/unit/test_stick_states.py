"""A Myriad stick's states, on a made-up clock."""

from hypothesis import given
from hypothesis import strategies as st

from accelmon.model.device import UsbLink
from accelmon.probes.myriad import stick_states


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
