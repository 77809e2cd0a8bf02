"""`tidings copy-to-postgres`."""

import shutil
import sqlite3
from contextlib import ExitStack, closing

import psycopg
import pytest
from sqlalchemy import event, func, inspect, select
from sqlalchemy.engine import Engine

from tests.support.calls import call, shown, texts
from tests.support.commands import tidings
from tests.support.databases import postgres_database
from tests.support.site import Site
from webapp.accounts.people import person_for
from webapp.demo import history
from webapp.demo.content import FIRST_QUESTION
from webapp.demo.people import EXPERT
from webapp.infra import schema, transfer
from webapp.infra.errors import SetupError
from webapp.infra.installation import SECRET, open_database
from webapp.infra.settings import Settings


@pytest.fixture
def target(postgres_server):
    with postgres_database(postgres_server) as url:
        yield url


@pytest.fixture
def small(sqlite_template, tmp_path):
    settings = Settings(data_dir=shutil.copytree(sqlite_template, tmp_path / "small"))
    secret_of(settings)
    add_person(settings, "ada@example.com")
    return settings


def secret_of(settings):
    db = open_database(settings)
    db.engine.dispose()
    return db.vault.secret


def write(settings, statement, *values):
    with closing(sqlite3.connect(settings.data_dir / "tidings.db", isolation_level=None)) as database:
        database.execute(statement, values)


def add_person(settings, email):
    with ExitStack() as stack:
        db = open_database(settings)
        stack.callback(db.engine.dispose)
        person_for(stack.enter_context(db.write()), email)


def ask(url, statement):
    with psycopg.connect(url) as connection:
        return [row[0] for row in connection.execute(statement)]


def contents(settings):
    db = open_database(settings)
    with db.read() as tx:
        found = {
            table.name: {tuple(row._mapping[key] for key in table.primary_key): row for row in tx.run(select(table))}
            for table in schema.tables()
        }
    db.engine.dispose()
    found["installation_value"].pop((SECRET,), None)
    return found


def test_the_demo_is_copied_row_for_row_and_the_copy_works(tmp_path, target):
    old, new = Settings(data_dir=tmp_path / "old"), Settings(data_dir=tmp_path / "new", database_url=target)
    history.make(old)
    done = tidings({"data_dir": old.data_dir}, "copy-to-postgres", target)
    original = contents(old)
    assert f"Copied {sum(map(len, original.values())):,} rows" in done.stdout, done.stderr
    assert len(original["showing"]) > transfer.BATCH
    assert contents(new) == original
    assert secret_of(new) == secret_of(old)

    with ExitStack() as stack:
        site = Site(stack, data_dir=new.data_dir, database_url=target)
        assert set(inspect(site.db.engine).get_table_names()) == {*original, "alembic_version"}
        with site.db.read() as tx:
            for table in schema.tables():
                if (serial := table.autoincrement_column) is not None:
                    following = func.nextval(func.pg_get_serial_sequence(table.name, serial.name))
                    assert tx.scalar(select(following)) > (tx.scalar(select(func.max(serial))) or 0), table.name
        reader = site.member(EXPERT, "newcomer@example.com")
        assert "CREATE INDEX CONCURRENTLY" in texts(call(reader, "search_knowledge", query=FIRST_QUESTION))[0]
        sent = site.publish(EXPERT)
        assert shown(reader)[:-1] == [sent]  # The last is the expert's welcome.


def test_a_migrated_target_is_empty_and_a_used_one_is_not(small, target):
    new = Settings(database_url=target)
    assert secret_of(new) != secret_of(small)
    transfer.to_postgres(small, target)
    assert secret_of(new) == secret_of(small)
    add_person(small, "bob@example.com")
    with pytest.raises(SetupError, match="not empty: see its table person"):
        transfer.to_postgres(small, target)
    assert ask(target, "SELECT email FROM person") == ["ada@example.com"]


def test_another_programs_database_is_refused(small, target):
    with psycopg.connect(target) as connection:
        connection.execute("CREATE TABLE invoice (id integer)")
    with pytest.raises(SetupError, match="not empty: see its table invoice"):
        transfer.to_postgres(small, target)


def test_a_failure_half_way_leaves_the_target_untouched(small, target):
    write(small, "INSERT INTO throttle VALUES (?, 1, '2030-01-01 00:00:00')", "PostgreSQL stores no \0")
    with pytest.raises(SetupError, match=r"Nothing was copied.*NUL"):
        transfer.to_postgres(small, target)
    assert ask(target, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []


def test_the_copy_is_of_one_moment_and_leaves_out_the_operators_own_secret(small, target):
    def write_meanwhile(_connection, _cursor, statement, *_):
        if statement.startswith("INSERT INTO person"):
            write(small, "INSERT INTO throttle VALUES ('late', 1, '2030-01-01 00:00:00')")

    event.listen(Engine, "before_cursor_execute", write_meanwhile)
    try:
        counts, has_secret = transfer.to_postgres(small.model_copy(update={"secret_key": "kept elsewhere"}), target)
    finally:
        event.remove(Engine, "before_cursor_execute", write_meanwhile)
    assert (len(contents(small)["throttle"]), counts["throttle"], counts["person"]) == (1, 0, 1)
    assert (has_secret, ask(target, "SELECT name FROM installation_value")) == (False, [])


def test_a_wrong_source_or_address_is_named(small, target, tmp_path):
    for settings, address, said in (
        (small, "sqlite:///other.db", "must look like postgres://"),
        (small, "postgres://127.0.0.1:port/name", "must look like postgres://"),
        (small, f"{target}_missing", "does not exist"),
        (Settings(data_dir=tmp_path / "mistyped"), target, "no installation"),
        (Settings(database_url=target), target, "already names PostgreSQL"),
    ):
        with pytest.raises(SetupError, match=said):
            transfer.to_postgres(settings, address)
