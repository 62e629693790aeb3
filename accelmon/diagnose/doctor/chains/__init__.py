"""For each device, the chain from its hardware to a runtime, as far as its first broken link."""

from collections.abc import Iterator

from accelmon.diagnose.doctor.chains import amd, intel, myriad, nvidia, steps
from accelmon.diagnose.doctor.chains.steps import CheckResult, DeviceCheck
from accelmon.model.checkup import LINKS, Chain, ChainLink
from accelmon.model.device import Device
from accelmon.model.finding import Finding
from accelmon.model.setup import Setup
from accelmon.model.snapshot import Snapshot
from accelmon.text import summaries

_FAMILIES = {
    ("NVIDIA", "gpu"): nvidia.gpu,
    ("Intel", "gpu"): intel.gpu,
    ("Intel", "npu"): intel.npu,
    ("AMD", "gpu"): amd.gpu,
}


def walk(device: Device, snapshot: Snapshot, setup: Setup) -> tuple[Chain, list[Finding]]:
    check = DeviceCheck(device, snapshot, setup)
    links: list[ChainLink] = []
    findings: list[Finding] = []
    # The steps are lazy, so none is judged past the first that is broken.
    for name, step in zip(LINKS, _steps(check), strict=False):
        finding_id = step.finding.id if step.finding else None
        links.append(
            ChainLink(name=name, state=step.state, detail=step.detail, finding_id=finding_id)
        )
        findings += [step.finding] if step.finding else []
        if step.state == "broken" or step.is_last:
            break
    links += [ChainLink(name=name, state="unreached") for name in LINKS[len(links) :]]
    label = summaries.device_label(device)
    return Chain(device_id=device.id, label=label, name=device.name, links=tuple(links)), findings


def _steps(check: DeviceCheck) -> Iterator[CheckResult]:
    """Every chain begins with the hardware."""
    device = check.device
    yield steps.hardware(check)
    if device.kind == "myriad":
        yield from myriad.stick(check)
    elif device.driver == "nvgpu":
        yield from _other(check)
    else:
        yield from _FAMILIES.get((device.vendor or "", device.kind), _other)(check)


def _other(check: DeviceCheck) -> Iterator[CheckResult]:
    device = check.device
    yield steps.kernel_driver(
        check, "Install the vendor's driver; `sudo dmesg` says if one failed."
    )
    yield steps.nodes(check, steps.compute_nodes(device)) if device.nodes else steps.NOT_CHECKED
    yield steps.NOT_CHECKED
    if device.opencl_name:
        yield CheckResult("ok", f"OpenCL offers {device.opencl_name}")
    else:
        yield steps.NOT_CHECKED
    yield CheckResult("unneeded", "OpenVINO has no plugin for this device")
