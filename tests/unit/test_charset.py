"""Each file is read in its own encoding, where a guess from statistics would go wrong."""

import pytest

from accelmon.charset import encoding_of

MIXED = "=====\n 50%|█████     | 5/10\n\x1b[1;31m加载模型失败\x1b[0m café 🚀\nCUDA error: 999\n" * 9


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_the_first_bytes_may_end_anywhere(encoding):
    content = MIXED.encode(encoding)
    for length in range(4, 400):
        assert content.decode(encoding_of(content[:length])) == MIXED


@pytest.mark.parametrize(
    "head",
    [
        b"",
        b"[::1]:23",
        b"edge-01 # r\xe4ck 2\n",
        b"# coding: latin-1\n",
        b"=" * 60 + b"\xff\n",
    ],
)
def test_short_or_damaged_text_stays_utf_8(head):
    assert "größe".encode().decode(encoding_of(head)) == "größe"
