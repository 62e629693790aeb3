"""Which numbers from another machine may be below zero."""

from dataclasses import replace

from accelmon.model.comparison import Comparison, Side
from accelmon.model.device import Device
from accelmon.model.run import DeviceUse, Latency
from accelmon.sources.vetting import vetted


def test_a_temperature_may_be_below_zero_but_a_power_may_not():
    gpu = Device(id="g", kind="gpu", state="ok", temperature_c=-5)
    use = DeviceUse(device_id="g", max_temperature_c=-5)

    assert vetted(replace(gpu, power_w=-5)) == gpu
    assert vetted(replace(use, mean_power_w=-5)) == use


def test_a_slowdown_is_kept():
    side = Side(run_ids=("1",), name="job", throughput_fps=10, latency_ms=Latency())
    changes = {"change_percent": -50, "change_low_percent": -60, "change_high_percent": -40}
    slower = Comparison(
        verdict="slower", ratio=0.5, throughput_unit="FPS", a=side, b=side, **changes
    )

    assert vetted(slower) == slower
