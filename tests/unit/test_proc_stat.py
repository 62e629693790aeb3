"""Reading a process's line in /proc."""

from hypothesis import given
from hypothesis import strategies as st

from accelmon.probes.linux import processes


@given(st.text())
def test_a_process_may_have_any_name(name):
    fields = "S 7 8 9 0 -1 0 0 0 0 0 100 100 50 50 20 0 3 0 12345 0"

    task = processes.parse_stat(f"42 ({name}) {fields}\n")

    assert (task.pid, task.name, task.parent, task.session) == (42, name, 7, 9)
    assert (task.cpu_s, task.threads, task.start_ticks) == (3, 3, 12345)
