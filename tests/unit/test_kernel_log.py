"""Reading the kernel's log."""

from accelmon.probes.linux import kernel_log


def test_only_the_kernel_s_own_records_are_read():
    records = "3,9,95000000,-;real\n SUBSYSTEM=pci\n14,10,96000000,-;written by a user\ngarbage\n"

    assert kernel_log.parse(records) == [(95, "real")]
