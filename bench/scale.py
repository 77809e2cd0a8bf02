"""Tool calls and pages with 1,000,000 deliveries stored against 10,000: 100 broadcasts against 1."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median

import httpx2
from sqlalchemy import select, update

from bench import history, load
from bench.installation import Server, add_articles, add_members, installation, questions
from bench.publishing import publish
from bench.ratios import at_most
from bench.report import Row
from webapp.accounts import sign_in
from webapp.accounts.models import Member, Person, Role, keys, members
from webapp.infra.db import Database
from webapp.infra.tokens import sha256
from webapp.web.visit import cookie_name

MEMBERS, BROADCASTS, ARTICLES = 10_000, 100, 100
PAGE_ROUNDS, CALL_ROUNDS, CALLS = 9, 5, 600
MESSAGE = b"Message for you"
PAGES = {
    "overview": "/w/acme/overview",
    "broadcast list": "/w/acme/broadcasts",
    "broadcast": "/broadcasts/{notice}",
    "correction": "/broadcasts/{notice}/correct",
    "compose": "/w/acme/compose",
    "replies": "/w/acme/replies",
    "compliance list": "/w/acme/compliance",
    "notice": "/compliance/{notice}",
    "compliance by group": "/w/acme/compliance/groups",
    "compliance of a group of 250": "/w/acme/compliance/groups/{team}",
    "compliance of a group of 5,000": "/w/acme/compliance/groups/{half}",
    "compliance by person": "/w/acme/compliance/people",
    "compliance of a person": "/w/acme/compliance/people/{member}",
    "members": "/w/acme/members",
    "member": "/w/acme/members/{member}",
    "invite": "/w/acme/members/invite",
    "imports": "/w/acme/imports",
    "groups": "/w/acme/groups",
    "group": "/w/acme/groups/{team}",
    "articles": "/w/acme/articles",
    "audit log": "/w/acme/audit",
    "settings": "/w/acme/settings",
    "webhooks": "/w/acme/webhooks",
    "routes": "/w/acme/routes",
    "route history": "/w/acme/routes/history",
    "inbox": "/inbox",
    "inbox, earlier": "/inbox?shelf=earlier",
    "connect": "/connect",
    "preferences": "/preferences",
}


@dataclass(frozen=True)
class Site:
    db: Database
    server: Server
    browser: httpx2.Client  # Signed in as an admin who never acknowledges anything.
    ids: dict[str, object]
    secrets: list[str]  # Of the people who have nothing pending.


@contextmanager
def stocked(database: str, broadcasts: int, people: int = MEMBERS) -> Iterator[Site]:
    with installation(database) as site:
        db = site.db
        secrets = {sha256(secret): secret for secret in add_members(db, "acme", people, with_keys=True)}
        add_articles(db, "acme", ARTICLES)
        groups = history.add_groups(db, "acme")
        notice = history.add_broadcasts(db, "acme", broadcasts)
        with db.write() as tx:
            admin = tx.find(Member, ~history.RESPONSIVE)
            assert admin is not None
            tx.run(update(members).filter_by(id=admin.id).values(role=Role.ADMIN))
            cookies = {
                cookie_name(db.settings, "session"): sign_in.start_session(tx, tx.get_one(Person, admin.person_id))
            }
            theirs = select(keys.c.secret_hash).join(members, members.c.person_id == keys.c.person_id)
            settled = [secrets[each] for each in tx.run(theirs.where(history.RESPONSIVE)).scalars() if each in secrets]
        ids = {"notice": notice, "member": admin.id, "team": groups["Team 1"], "half": groups["Field staff"]}
        # A delivery that is late must show in the time, not be left out of the reply.
        serving = site.serve(TIDINGS_DELIVERY_DEADLINE_MS="10000")
        with serving as server, httpx2.Client(base_url=server.url, cookies=cookies, timeout=120) as browser:
            yield Site(db, server, browser, ids, settled)


def page_seconds(site: Site, path: str) -> float:
    started = time.perf_counter()
    site.browser.get(path.format(**site.ids)).raise_for_status()  # A redirect to the sign-in page raises too.
    return time.perf_counter() - started


def page_medians(sites: list[Site], path: str) -> list[float]:
    """The sites take turns. The first round only warms them up."""
    rounds = [[page_seconds(site, path) for site in sites] for _ in range(PAGE_ROUNDS + 1)]
    return [median(times) for times in zip(*rounds[1:], strict=True)]


def call_seconds(site: Site, number: int, *, showing: bool) -> float:
    """The time per call, with 32 connections. Each round has people of its own."""
    url, secrets = f"{site.server.url}/mcp", site.secrets[number * CALLS :]
    asked = zip(questions(CALLS), secrets, strict=False)
    requests = [load.tool_call(url, load.ERAS[1], "search_knowledge", {"query": q}, key) for q, key in asked]

    def is_right(body: bytes) -> bool:
        return b"article id" in body and b'"isError":false' in body and (MESSAGE in body) == showing

    outcome = load.run(url, iter(requests), is_right, seconds=30)
    if outcome.wrong:
        raise RuntimeError(f"{outcome.wrong} of {outcome.calls} replies were wrong.")
    return 1 / outcome.per_second


def call_medians(sites: list[Site], *, showing: bool) -> list[float]:
    rounds = [[call_seconds(site, number, showing=showing) for site in sites] for number in range(CALL_ROUNDS)]
    return [median(times) for times in zip(*rounds, strict=True)]


def measure(database: str) -> Iterator[Row]:
    sizes = "1,000,000 deliveries against 10,000"
    with stocked(database, BROADCASTS) as large, stocked(database, 1) as small:
        sites = [large, small]
        pages = {name: page_medians(sites, path) for name, path in PAGES.items()}
        worst = max(pages, key=lambda name: pages[name][0] / pages[name][1])
        yield at_most(f"Worst of {len(pages)} pages ({worst}), {sizes}", *pages[worst], times=3)
        yield at_most(f"Tool call, nothing pending, {sizes}", *call_medians(sites, showing=False), times=1.5)
        for site in sites:
            publish(site.db, site.server, "acme")
        yield at_most(f"Tool call showing a message, {sizes}", *call_medians(sites, showing=True), times=1.5)
