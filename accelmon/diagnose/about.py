"""Makes the findings that are about one run or one device."""

from accelmon.model.device import Device
from accelmon.model.finding import Finding, Severity
from accelmon.text import summaries


def about_run(
    run_id: str,
    finding_id: str,
    severity: Severity,
    title: str,
    *evidence: str,
    fix: str | None = None,
) -> Finding:
    subject = f"run {run_id}"
    return Finding(
        id=finding_id, severity=severity, title=title, evidence=evidence, fix=fix, subject=subject
    )


def about_device(
    device: Device, finding_id: str, severity: Severity, what: str, *evidence: str, fix: str
) -> Finding:
    """The title is the device's label, then `what`."""
    title = f"{summaries.device_label(device)} {what}"
    return Finding(
        id=finding_id, severity=severity, title=title, evidence=evidence, fix=fix, subject=device.id
    )
