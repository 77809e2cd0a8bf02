"""`tidings backup` and `tidings restore`."""

import re
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest
from standardwebhooks import Webhook

from tests.support.calls import paragraphs
from tests.support.commands import tidings
from tests.support.databases import sqlite_only
from tests.support.ports import eventually
from tests.support.site import Site
from webapp.compliance.signing import public_key
from webapp.infra import backup
from webapp.infra.errors import SetupError
from webapp.infra.installation import open_database
from webapp.infra.settings import Settings

ACME = "/workspaces/acme"
ROUTE = {"name": "ping", "channel": "webhook", "transport": "hook", "input_schema": {"type": "object"}, "body": "Ping"}


def secret_of(settings):
    db = open_database(settings)
    db.engine.dispose()
    return db.vault.secret


def query(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return [row[0] for row in database.execute(statement)]


@pytest.fixture
def live(sqlite_template, tmp_path):
    settings = Settings(data_dir=shutil.copytree(sqlite_template, tmp_path / "live"))
    secret_of(settings)
    return settings


@pytest.fixture
def file(tmp_path):
    return tmp_path / "night #1?.db"


@sqlite_only
def test_a_backup_under_load_restores_to_a_working_installation(start_site, storage, receiver, file, tmp_path):
    site = start_site(allow_private_hosts="127.0.0.1")
    ada = site.member(site.workspace(), "ada@example.com")
    signed_with = site.operator.ok(f"{ACME}/transports", name="hook", channel="webhook", url=receiver.url)["secret"]
    site.operator.ok(f"{ACME}/routes", **ROUTE)
    sent = site.publish("acme", link="https://example.com/agenda")
    link = urlsplit(re.search(r"Link: (\S+)", paragraphs(ada)[0])[1]).path
    confirmed, stop = [], threading.Event()

    def add_pairs():
        while not stop.wait(0.01):
            pair = [f"{side}{len(confirmed)}@load.example.com" for side in "ab"]
            site.operator.ok(f"{ACME}/members", members=[{"email": email} for email in pair])
            confirmed.extend(pair)

    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(add_pairs)
        try:
            before = set(eventually(lambda: list(confirmed)))
            made = tidings(storage, "backup", file)
        finally:
            stop.set()
        load.result()
    assert "holds the secret key" in made.stdout, made.stderr
    assert (sorted(path.name for path in tmp_path.iterdir()), file.stat().st_mode & 0o777) == (
        ["data", file.name],
        0o600,
    )
    people, members = (query(file, f"SELECT email FROM {t} WHERE email LIKE '%@load.%'") for t in ("person", "member"))
    assert before < set(members) == set(people) == set(confirmed[: len(members)])
    assert len(members) % 2 == 0

    folder = tmp_path / "restored"
    assert "Restored" in tidings({"data_dir": folder}, "restore", file).stdout
    assert {path.name: path.stat().st_mode & 0o777 for path in folder.iterdir()} == dict.fromkeys(
        ["tidings.db", "secret_key"], 0o600
    )
    assert site.db.vault.secret.encode() not in (folder / "tidings.db").read_bytes()
    with ExitStack() as stack:
        again = Site(stack, data_dir=folder, allow_private_hosts="127.0.0.1", repeat_gap_seconds=0)
        assert sent in paragraphs(again.api(ada.key))[0]
        again.api(site.operator.key).ok(f"{ACME}/routes/ping/send", input={})
        [request] = receiver.requests
        assert Webhook(signed_with).verify(request.body, request.headers)["data"]["text"] == "Ping"
        assert again.visitor().get(link, follow_redirects=False).headers["location"] == "https://example.com/agenda"
        assert public_key(site.db.vault) in again.visitor().get("/compliance/public-key").text


def test_a_backup_works_in_place_and_can_be_backed_up_again(live, file, tmp_path):
    backup.make(live, file)
    placed, restored = Settings(data_dir=tmp_path / "placed"), Settings(data_dir=tmp_path / "restored")
    placed.data_dir.mkdir()
    shutil.copy(file, placed.data_dir / "tidings.db")
    assert secret_of(placed) == secret_of(live)
    backup.make(placed, file)
    backup.restore(restored, file)
    assert secret_of(restored) == secret_of(live)


def test_the_operators_own_secret_is_left_out_and_that_is_said(live, file):
    done = tidings({"data_dir": live.data_dir, "secret_key": "kept elsewhere"}, "backup", file)
    assert "TIDINGS_SECRET_KEY, so it is not in the backup" in done.stdout
    assert query(file, "SELECT name FROM installation_value") == []


@pytest.mark.parametrize(
    ("name", "said"),
    [
        *((name, "live installation") for name in ("tidings.db", "../live/tidings.db-wal", "secret_key", "../link")),
        (".", "not a file"),
        ("missing/copy.db", "No such file or directory"),
    ],
)
def test_a_backup_refuses_a_bad_target(live, tmp_path, name, said):
    (tmp_path / "link").symlink_to(live.data_dir / "tidings.db")
    with pytest.raises(SetupError, match=said):
        backup.make(live, live.data_dir / name)


def test_only_an_existing_sqlite_installation_is_backed_up(tmp_path, file):
    with pytest.raises(SetupError, match="no installation"):
        backup.make(Settings(data_dir=tmp_path / "mistyped"), file)
    for command, tool in ((backup.make, "pg_dump"), (backup.restore, "pg_restore")):
        with pytest.raises(SetupError, match=tool):
            command(Settings(database_url="postgres://127.0.0.1/never-opened"), file)
    assert not file.exists()


@pytest.mark.parametrize("name", ["tidings.db", "tidings.db-wal", "secret_key"])
def test_a_restore_overwrites_nothing(live, file, tmp_path, name):
    backup.make(live, file)
    (folder := tmp_path / "used").mkdir()
    (folder / name).write_text("Mine")
    with pytest.raises(SetupError, match="installation"):
        backup.restore(Settings(data_dir=folder), file)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {name: "Mine"}


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda file: file.unlink(), "no file"),
        (lambda file: file.write_text(""), "cannot be read as a Tidings backup"),
        (lambda file: file.write_text("A shopping list" * 100), "cannot be read as a Tidings backup"),
        (lambda file: file.write_bytes(file.read_bytes()[:-8192]), "cannot be read as a Tidings backup"),
        (lambda file: query(file, "DROP TABLE installation_value"), "cannot be read as a Tidings backup"),
        (lambda file: query(file, "UPDATE alembic_version SET version_num = '9999'"), "newer Tidings"),
    ],
)
def test_a_restore_refuses_what_is_no_backup(live, file, tmp_path, spoil, said):
    backup.make(live, file)
    spoil(file)
    with pytest.raises(SetupError, match=said):
        backup.restore(Settings(data_dir=tmp_path / "new"), file)
    assert list((tmp_path / "new").iterdir()) == []
