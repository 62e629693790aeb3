"""Host names as users write them, on the command line and in files."""

import re

from accelmon.charset import encoding_of
from accelmon.model.errors import UserError
from accelmon.model.host import RemoteHost

MAX_FILE_BYTES = 2**20
# No part may start with a dash or hold what a shell acts on: ssh hands them to a ProxyCommand.
_IPV6 = r"[0-9a-fA-F]{0,4}:[0-9a-fA-F]{0,4}:[0-9a-fA-F:.]{0,40}(?:%\w[\w.-]{0,15})?"
_TARGET = re.compile(
    r"(?:ssh://)?(?:(?P<user>\w[\w.@+-]{0,255})@)?"
    rf"(?:(?P<bare>{_IPV6})|"
    rf"(?:(?P<name>\w[\w.+-]{{0,252}})|\[(?P<bracketed>{_IPV6}|[0-9.]{{7,15}})\])"
    r"(?::(?P<port>[0-9]{1,5}))?)",
    re.ASCII,
)


def parse(target: str) -> RemoteHost:
    if not (parts := _TARGET.fullmatch(target)):
        raise UserError(
            f"{target[:60]!r} is not a host; write one like edge-01, me@edge-01:2222 "
            "or [::1]:2222, and put anything more in ssh's config"
        )
    port = int(parts["port"]) if parts["port"] else None
    if port is not None and not 1 <= port <= 65535:
        raise UserError(f"the port in {target!r} is not between 1 and 65535")
    name = parts["name"] or parts["bracketed"] or parts["bare"]
    return RemoteHost(target=target, name=name, user=parts["user"], port=port)


def read(path: str) -> list[RemoteHost]:
    """One host on each line. `#` starts a comment."""
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"can't read {path}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than 1 MiB, which is the limit for a list of hosts")
    lines = content.decode(encoding_of(content), errors="replace")
    hosts = []
    for number, line in enumerate(re.split("\r\n?|\n", lines), 1):
        if target := line.partition("#")[0].strip():
            try:
                hosts.append(parse(target))
            except UserError as error:
                raise UserError(f"{path}, line {number}: {error}") from None
    if not hosts:
        raise UserError(f"{path} names no host; write one on each line")
    return hosts
