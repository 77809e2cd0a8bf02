"""What the tests of drafts, scheduling and corrections share."""

from datetime import UTC, datetime, timedelta

from tests.support.calls import freeze

START = datetime(2031, 3, 3, 16, 45, tzinfo=UTC)  # 08:45 in Los Angeles, six days before its clocks go forward.
LOS_ANGELES = "America/Los_Angeles"


def stand_at(site, moment):
    freeze(site).clock.shift += moment - site.clock.now()
    return site


def after(**span):
    return (START + timedelta(**span)).strftime("%Y-%m-%dT%H:%M:%SZ")


def wait(site, **span):
    site.clock.advance(**span)
    site.settle()


def send(api, slug="acme", key=None, **fields):
    headers = {"Idempotency-Key": key} if key else {}
    return api.post(f"/workspaces/{slug}/broadcasts", json={"type": "content", "body": "Hi"} | fields, headers=headers)


def fields_of(site, broadcast_id, *names):
    found = site.operator.get(f"/broadcasts/{broadcast_id}").json()
    return tuple(found[name] for name in names)


def refused(reply):
    return reply.status_code, reply.json()["code"]


def author_in_los_angeles(site, slug="acme"):
    site.member(slug, "author@example.com", "author")
    author = site.visitor("author@example.com")
    author.cookies.set("tz", LOS_ANGELES)
    return author


def id_on(page):
    assert page.status_code == 200, page.text
    return page.url.path.removeprefix("/broadcasts/")
