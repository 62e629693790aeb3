"""The flags that name hosts."""

import pytest


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--host=-oProxyCommand=id"], "is not a host"),
        (["--host", "a:70000"], "between 1 and 65535"),
        (["--hosts", "list"], "list, line 2: 'b; id' is not a host"),
        (["--hosts", "/dev/null"], "names no host"),
        (["--remote-command", "x"], "needs --host"),
        (["--host", "a", "--ssh-config", "gone"], "can't read the ssh config"),
        (["--host", "a", "stop", "1"], "`stop` does not take --host"),
        (["--host", "a", "--replay", "list"], "takes no host"),
    ],
)
def test_bad_flags_are_refused_before_any_connection(machine, arguments, words):
    (machine.home / "list").write_text("a\nb; id\n")
    machine.environment["PATH"] = "/nowhere"  # so that a failing test reaches no host
    result = machine.run(*arguments)
    assert result.returncode == 2
    assert words in result.stderr
