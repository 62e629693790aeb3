"""What may name a host, and how a file lists them."""

import contextlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelmon.model.errors import UserError
from accelmon.settings import hosts


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_host_file_as_people_write_it(tmp_path, encoding):
    lines = "a\r\n\r\n# räck 2\r\n  me@b.lan:2222  # spare\r\n[::1]:23\r\nfe80::1%eth0\r\nx@corp@c"
    (tmp_path / "hosts").write_bytes(lines.encode(encoding))
    assert [(h.user, h.name, h.port) for h in hosts.read(str(tmp_path / "hosts"))] == [
        (None, "a", None),
        ("me", "b.lan", 2222),
        (None, "::1", 23),
        (None, "fe80::1%eth0", None),
        ("x@corp", "c", None),
    ]


@given(st.lists(st.sampled_from([*"-@:[]%.;$`' \n\0/", "a", "22", "::1", "-oProxyCommand=x"])))
def test_no_name_becomes_an_option_or_shell_code(pieces):
    with contextlib.suppress(UserError):
        host = hosts.parse("".join(pieces[:5]))
        for part in (host.name, host.user or "me"):
            assert re.fullmatch(r"[\w:][\w.:%@+-]*", part)
