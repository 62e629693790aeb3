"""Which encoding a user's file is in. The standard library then decodes or streams it."""

UTF_8 = "utf-8-sig"  # with or without a BOM


def encoding_of(head: bytes) -> str:
    r"""From the file's first bytes. Text that shows no other encoding is UTF-8, even if damaged.

    >>> encoding_of("edge-01\n".encode("utf-16")), encoding_of(b"caf\xe9\n")
    ('utf_16', 'utf-8-sig')
    """
    from charset_normalizer.utils import identify_sig_or_bom  # most starts read no such file

    # Not its `from_bytes`, which ignores a BOM over one cut character, takes some Latin-1 for
    # UTF-16, and gets the byte order wrong in logs that mix scripts and progress bars.
    if marked := identify_sig_or_bom(head)[0]:
        return UTF_8 if marked == "utf_8" else marked
    even_nuls, odd_nuls = head[::2].count(0), head[1::2].count(0)
    if abs(even_nuls - odd_nuls) > len(head) / 4:
        return "utf_16_le" if odd_nuls > even_nuls else "utf_16_be"
    return UTF_8
