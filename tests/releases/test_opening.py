"""What each release stored opens whole in this version, and carries on from where it stood."""

import gzip
import json
from contextlib import ExitStack
from datetime import datetime
from importlib.metadata import version

import psycopg
import pytest
from sqlalchemy import select

from tests.oauth.flow import App
from tests.releases.make import HOOK, PUBLIC_URL, RELEASES
from tests.support import calls
from tests.support.databases import postgres_database
from tests.support.site import Site
from webapp.audience.event_models import Webhook
from webapp.compliance import evidence_check, signing
from webapp.infra import schema

KEPT = sorted(facts.parent.name for facts in RELEASES.glob("*/facts.json.gz"))


def unpacked(release, name):
    return gzip.decompress((RELEASES / release / f"{name}.gz").read_bytes())


def as_far_as(then, now):
    """Today's answer without the fields that were added since."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {name: as_far_as(then[name], now[name]) for name in then.keys() & now.keys()}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(as_far_as, then, now))
    return now


def test_this_version_is_kept():
    assert version("tidings") in KEPT, "Run `python -m tests.releases.make`."


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
@pytest.mark.parametrize("release", KEPT)
def test_a_releases_data_opens_whole_and_carries_on(release, database, request, tmp_path, smtp):
    facts = json.loads(unpacked(release, "facts.json"))
    settings = {"data_dir": tmp_path, "secret_key": facts["secret"], "public_url": PUBLIC_URL, "smtp_url": smtp.url}
    with ExitStack() as stack:
        if database == "sqlite":
            (tmp_path / "tidings.db").write_bytes(unpacked(release, "sqlite.db"))
        else:
            settings["database_url"] = stack.enter_context(
                postgres_database(request.getfixturevalue("postgres_server"))
            )
            with psycopg.connect(settings["database_url"]) as connection:
                connection.execute(unpacked(release, "postgres.sql"))
        site = Site(stack, operator_key=facts["operator"], **settings)
        site.clock.now = lambda: datetime.fromisoformat(facts["made_at"]) + site.clock.shift

        for path, then in facts["answers"].items():
            assert as_far_as(then, site.operator.get(path).raise_for_status().json()) == then, path
        with site.db.read() as tx:
            rows = {table.name: tx.count(select(table)) for table in schema.tables()}
            assert HOOK in tx.vault.decrypt(tx.find(Webhook).sealed)
        assert {name: count for name, count in facts["rows"].items() if rows[name] < count} == {}
        (tmp_path / "evidence.json").write_text(facts["evidence"])
        assert facts["notice"] in evidence_check.report(tmp_path / "evidence.json", signing.public_key(site.db.vault))

        found, message = calls.texts(calls.call(site.api(facts["ann"]), "search_knowledge", query="booking a train"))
        assert "two weeks early" in found and "Read the new travel policy." in message
        site.visitor().submit(facts["bobs_link"], version="2")
        assert site.stats(facts["notice"])["acknowledged"] == 1

        site.clock.advance(hours=25)
        site.settle()
        assert [mail["Subject"] for mail in smtp.to("unreached@example.com")] == ["Coach: Office hours move."]
        tokens = App(site, client_id=facts["client_id"]).refresh(facts["tokens"]).raise_for_status().json()
        assert facts["scheduled"] in calls.shown(site.api(tokens["access_token"]))
