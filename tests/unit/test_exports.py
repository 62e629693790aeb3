"""Outside text in CSV and Markdown."""

import csv
import io
import re

from hypothesis import given
from hypothesis import strategies as st

from accelmon.text import exports


@given(st.text(st.sampled_from("=+-@;,\t\r\n\"' a|`[<\x1b\uff1d"), max_size=12))
def test_no_text_becomes_a_formula_or_breaks_a_table(text):
    table = (["name", "change"], [[text, -1.5]])

    for delimiter in ",;":
        (_, row) = csv.reader(io.StringIO(exports.as_csv(table)), delimiter=delimiter)
        assert not [cell for cell in row if re.match(r"\s*[=+@\uff1d]|\s*-(?!1.5)", cell)]
    (line,) = exports.as_markdown(table).splitlines()[2:]
    assert len(re.findall(r"(?<!\\)(?:\\\\)*[|`\[<]", line)) == 3
