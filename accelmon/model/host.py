"""Another machine, and how to reach it."""

from dataclasses import dataclass

LINK_PROBE = "ssh"  # added to a host's snapshots: its state and age are those of the link
UNREACHABLE = "host-unreachable"  # the finding that says why, and what to do


@dataclass(frozen=True, kw_only=True, slots=True)
class RemoteHost:
    target: str  # as the user wrote it
    name: str
    user: str | None = None
    port: int | None = None
    ssh_config: str | None = None
    remote_command: str = "accelmon"
