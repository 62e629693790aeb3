"""Loads and memory from a DRM client's counters."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelmon.probes.linux import fdinfo


@given(st.lists(st.integers(0, 10**9), min_size=2, max_size=20))
def test_a_counter_that_dips_is_never_counted_twice(counts_ns):
    clients = [fdinfo.parse(f"drm-driver: i915\ndrm-engine-render: {ns} ns") for ns in counts_ns]

    loads = [now.load_since(before, 1)["render"] for before, now in pairwise(clients)]

    assert min(loads) >= 0
    assert sum(loads) == pytest.approx((max(counts_ns) - counts_ns[0]) / 1e7)


KEYS = ["engine-a", "engine-capacity-a", "cycles-a", "total-cycles-a", "total-vram", "curfreq-a"]
VALUES = st.one_of(st.text(max_size=9), st.from_regex(r"\A[0-9]{1,25}( ns| KiB| MiB| Hz)?\Z"))
FDINFOS = st.dictionaries(st.sampled_from(KEYS), VALUES).map(
    lambda keys: (
        "drm-driver: x\n" + "".join(f"drm-{key}:\t{value}\n" for key, value in keys.items())
    )
)


@given(FDINFOS, FDINFOS)
def test_any_fdinfo_gives_loads_within_bounds(before, now):
    client = fdinfo.parse(now)

    assert all(0 <= load <= 100 for load in client.load_since(fdinfo.parse(before), 0.5).values())
    assert client.region_bytes.keys() <= {"vram"}
    assert client.busy_ns.keys() <= {"a"}


def test_memory_units_change_between_reads():
    texts = (
        f"drm-driver: xe\ndrm-resident-gtt: {size}" for size in ("2097152", "2048 KiB", "2 MiB")
    )

    assert {fdinfo.parse(text).memory_bytes(shared=True) for text in texts} == {2 * 2**20}
