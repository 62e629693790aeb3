"""A check-up as labelled lines: the machine, each device's chain, then the findings."""

from accelmon.model.checkup import Chain, Checkup, LinkState
from accelmon.model.setup import HostSystem
from accelmon.model.snapshot import Snapshot
from accelmon.text import binary, facts
from accelmon.text.facts import GAP, Facts, optional
from accelmon.text.marks import Marked
from accelmon.text.units import joined

_LEVELS: dict[LinkState, str] = {
    "ok": "good",
    "doubtful": "warning",
    "broken": "error",
    "unneeded": "info",
    "unknown": "unknown",
}


def of_checkup(checkup: Checkup, snapshot: Snapshot) -> Facts:
    lines = [
        ("Verdict", _verdict(checkup)),
        ("Machine", _host(checkup.host, checkup.setup.host)),
        *optional("OpenCL", ", ".join(each.name or "unnamed" for each in snapshot.opencl)),
        *optional("OpenVINO", ", ".join(each.name for each in snapshot.openvino_devices)),
    ]
    alike: dict[object, list[Chain]] = {}
    for chain in checkup.chains:
        alike.setdefault((chain.name, chain.links[1:]), []).append(chain)
    for chains in alike.values():
        lines += [GAP, *_chains(chains)]
    if not checkup.chains:
        lines += [("Devices", "No GPU, NPU or Myriad stick was found.")]
    if checkup.binary:
        lines += [GAP, *binary.facts(checkup.binary, snapshot.cuda_gpus)]
    return lines + facts.of_findings(checkup.findings)


def _verdict(checkup: Checkup) -> str:
    problems = [finding for finding in checkup.findings if finding.severity != "info"]
    if not problems and not checkup.chains:
        return Marked("info", "No accelerator, and no fault, was found.")
    if not problems:
        return Marked("good", "Nothing is broken.")
    more = f" (+{len(problems) - 1} more)" if len(problems) > 1 else ""
    return Marked("error" if checkup.has_error else "warning", f"{problems[0].title}{more}")


def _host(name: str, host: HostSystem) -> str:
    return joined(
        name,
        host.distribution,
        host.kernel and f"Linux {host.kernel}",
        "WSL" if host.wsl else host.hypervisor and f"a guest of {host.hypervisor}",
        host.container and f"in a {host.container} container",
    )


def _chains(chains: list[Chain]) -> Facts:
    """Devices that differ only in their address."""
    first = chains[0]
    title = f"{', '.join(chain.label for chain in chains)}: {first.name or 'name unknown'}"
    lines = [("Device", title)]
    for link in (link for link in first.links if link.state != "unreached"):
        more = f" and {len(chains) - 1} more" if len(chains) > 1 and link is first.links[0] else ""
        lines.append((f"  {link.name}", Marked(_LEVELS[link.state], f"{link.detail}{more}")))
    return lines
