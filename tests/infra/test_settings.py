import pytest

from webapp.infra.errors import SetupError
from webapp.infra.installation import open_database
from webapp.infra.settings import Settings


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TIDINGS_DAILY_CAP", "0"),
        ("TIDINGS_MAX_PER_CALL", "two"),
        ("TIDINGS_REPEAT_GAP_SECONDS", "-1"),
        ("TIDINGS_PUBLIC_URL", "tidings.example.com"),
        ("TIDINGS_SMTP_URL", "mail.example.com"),
        ("TIDINGS_OIDC_CLIENT_ID", "without-the-rest"),
        ("DATABASE_URL", "mysql:///tidings"),
        ("DATABASE_URL", "nonsense"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(tmp_path, name, value):
    with pytest.raises(SetupError, match=name) as refusal:
        open_database(Settings.from_environment({"TIDINGS_DATA_DIR": str(tmp_path), name: value}))
    assert "\n" not in str(refusal.value)


def test_zero_is_a_value_and_blank_is_the_default():
    settings = Settings.from_environment({"TIDINGS_REPEAT_GAP_SECONDS": "0", "TIDINGS_DAILY_CAP": ""})
    assert (settings.repeat_gap_seconds, settings.daily_cap) == (0, 5)


def test_a_damaged_database_gets_a_sentence(tmp_path):
    (tmp_path / "tidings.db").write_text("not a database" * 100)
    with pytest.raises(SetupError, match="The database cannot be opened"):
        open_database(Settings(data_dir=tmp_path))
