"""Reading `config.toml`."""

import pytest

from accelmon.model.errors import UserError
from accelmon.settings import config


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "accelmon").mkdir()
    return tmp_path / "accelmon/config.toml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_read_the_same_however_they_were_saved(path, encoding):
    path.write_bytes("bell = true\r\n[history]\r\nkeep_days = 7\r\n".encode(encoding))

    assert config.load() == config.Config(bell=True, history=config.HistorySettings(keep_days=7))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bel = true", "`bel` is not a setting; did you mean `bell`?"),
        ("[history]\nkeep_run = 5", "did you mean `keep_runs`?"),
        ("[history]\nkeep_runs = 0", "at `history.keep_runs`"),
        ("bell = ", "Invalid value"),
        ("[[pattern]]\nmatch = '('", "is not a regular expression"),
        ("[[pattern]]\nmatch = '(?P<rat>.)'", "did you mean `rate`?"),
        ("[[pattern]]\nmatch = 'x'\nkind = 'phase'", "needs a `phase`"),
        ("#" * 2**21, "larger than 1 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_setting_names_its_file_and_what_is_wrong(path, text, message):
    path.write_text(text)

    with pytest.raises(UserError) as refusal:
        config.load()

    assert str(refusal.value).startswith(str(path))
    assert message in str(refusal.value)
