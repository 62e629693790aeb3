"""Why a host can't be reached, and what to do about it."""

import re
import shlex

from accelmon import __version__, debug_log
from accelmon.model.finding import Finding
from accelmon.model.host import UNREACHABLE, RemoteHost
from accelmon.text.safe import shorten, without_escapes

_KEY_REFUSED = "it refused your key"
_PASSWORD_WANTED = "it wants a password or a second factor"
LOGIN_FAILURES = (_KEY_REFUSED, _PASSWORD_WANTED)
SAME_VERSION = f"Install the same accelmon on both machines. This one has {__version__}."
_SSH_FAILED = 255
_EVIDENCE_LINES = 6
_CHECK_LINK = "Check that it is up and that `{ssh}` gets through."
# What ssh says, the reason, and the fix. The first that matches wins.
_FROM_SSH = (
    (
        "REMOTE HOST IDENTIFICATION HAS CHANGED|Host key for .* has changed|REVOKED HOST KEY",
        "its host key has changed",
        "Someone may be in between. Ask its administrator for the new fingerprint. If that is the "
        "one that `{ssh}` shows, remove the old key with the `ssh-keygen -R` line shown there.",
    ),
    (
        "Host key verification failed",
        "its host key is unknown",
        "Run `{ssh}` once, check the fingerprint, and accept it.",
    ),
    (
        # ssh lists the methods that are left. Once a key is accepted, `publickey` is not one.
        r"Permission denied \((?![^)]*publickey)[^)]*(password|keyboard-interactive)",
        _PASSWORD_WANTED,
        "A key alone does not log in there, and accelmon asks for nothing. Set a ControlPath in "
        "ssh's config, log in with `{master}`, and keep that open: accelmon shares its connection.",
    ),
    (
        r"Permission denied \(|Too many authentication failures",
        _KEY_REFUSED,
        "No password or passphrase is ever asked for. Load your key with `ssh-add`, or install it "
        "with `ssh-copy-id`, until `{ssh}` asks nothing. Check the user name too.",
    ),
    (
        "Could not resolve hostname",
        "its name is not known",
        "Check the spelling, or give it a HostName in ssh's config.",
    ),
    (
        "Bad configuration option|bad configuration options|Bad owner or permissions",
        "ssh rejects its config",
        "Correct the file that ssh names, until `{ssh}` works.",
    ),
    ("Connection refused", "connection refused", "Check the port, and that sshd runs there."),
    ("timed out|not responding", "connection timed out", _CHECK_LINK),
    ("No route to host|Network is unreachable", "no route to it", _CHECK_LINK),
    ("[Cc]onnection.* (closed|reset)|Broken pipe", "the connection was cut", _CHECK_LINK),
)


class UnreachableError(Exception):
    def __init__(self, reason: str, fix: str, evidence: tuple[str, ...] = ()) -> None:
        super().__init__(reason)
        self.reason = reason
        title = f"unreachable: {reason}"
        self.finding = Finding(
            id=UNREACHABLE, severity="error", title=title, evidence=evidence, fix=fix
        )


def ssh_arguments(host: RemoteHost) -> list[str]:
    """All that says where to go, but for the name."""
    options = {"-F": host.ssh_config, "-l": host.user, "-p": host.port}
    return [str(word) for option in options.items() if option[1] for word in option]


def of_silence(host: RemoteHost, seconds: float, said: str) -> UnreachableError:
    fix = _CHECK_LINK.format(ssh=_by_hand(host))
    return UnreachableError(f"no answer in {seconds:.0f} s", fix, _last_lines(said))


def of_noise(host: RemoteHost, what: str, said: str) -> UnreachableError:
    fix = f"See what `{_by_hand(host, host.remote_command + ' stream')}` prints besides snapshots."
    return UnreachableError(f"it sent {what}", fix, _last_lines(said))


def of_exception(error: Exception) -> UnreachableError:
    """Any other than UnreachableError is a fault of ours, and costs only this connection."""
    if isinstance(error, UnreachableError):
        return error
    fix = "This is a bug in accelmon on this machine. Report it with that log."
    return UnreachableError(debug_log.record("the connection to a host", error), fix)


def of_exit(host: RemoteHost, code: int, said: str) -> UnreachableError:
    evidence = _last_lines(said)
    if code == _SSH_FAILED:
        for pattern, reason, fix in _FROM_SSH:
            if re.search(pattern, said):
                master = shlex.join(["ssh", "-M", *ssh_arguments(host), host.name])
                advice = fix.format(ssh=_by_hand(host), master=master)
                return UnreachableError(reason, advice, evidence)
        reason = evidence[-1] if evidence else "the connection was cut"
        return UnreachableError(reason, _CHECK_LINK.format(ssh=_by_hand(host)), evidence)
    if code in (126, 127) or re.search("No module named '?accelmon|Command not found", said):
        fix = (
            "Install it there, or give its path: --remote-command '~/accelmon/.venv/bin/accelmon'. "
            "A command run through ssh lacks the PATH of a login shell."
        )
        return UnreachableError("accelmon is not found there", fix, evidence)
    if re.search("error: .*(invalid choice|unrecognized arguments)", said):
        return UnreachableError("its accelmon is another version", SAME_VERSION, evidence)
    fix = f"Run `{_by_hand(host, host.remote_command + ' stream')}` to see why."
    return UnreachableError(f"the remote command ended with code {code}", fix, evidence)


def _by_hand(host: RemoteHost, *command: str) -> str:
    return shlex.join(["ssh", *ssh_arguments(host), host.name, *command])


def _last_lines(said: str) -> tuple[str, ...]:
    lines = filter(None, map(str.strip, without_escapes(said).splitlines()))
    return tuple(shorten(line, 200) for line in lines)[-_EVIDENCE_LINES:]
