"""Who may get through each route. A new feature adds a line per route to TABLE, and its object to `furnish`."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from tests.support import calls
from webapp.audience import invitations
from webapp.audience.event_models import Webhook
from webapp.broadcasts.models import Broadcast
from webapp.compliance import notice_link
from webapp.delivery import wording
from webapp.gateway.models import Upstream
from webapp.outreach import unsubscribing
from webapp.outreach.models import FollowUp, FollowUpMail, MailState

OPERATOR = ()
ADMIN = ("admin",)
SUBSCRIBER = ("subscriber",)
WRITERS = ("author", "admin")
OVERSEERS = ("auditor", "admin")
STAFF = ("author", "auditor", "admin")
MEMBERS = ("subscriber", *STAFF)
SIGNED_IN = ("outsider", *MEMBERS)
EVERYONE = ("stranger", *SIGNED_IN)


@dataclass(frozen=True)
class Rule:
    who: tuple[str, ...]
    body: dict | bytes | None = None  # A valid one: a validation error is no refusal.
    query: str = ""
    using: dict = field(default_factory=dict)  # A path parameter's object, where it is not the one of that name.
    answers: int | None = None  # What those who get through are told, where that is no success.


def furnish(site):
    """The objects that fill path parameters. The outsider is the admin of another workspace."""
    operator, acme = site.operator, f"/workspaces/{site.workspace()}"
    site.member(site.workspace("zenith"), "outsider@example.com", "admin")
    _, author, _, admin = (site.member("acme", f"{role}@example.com", role) for role in MEMBERS)
    for writer in (author, admin):  # A draft is its writer's alone.
        writer.put(f"{acme}/drafts/first", json=BROADCAST).raise_for_status()
    admin.ok(f"{acme}/members", members=[{"email": "invited@example.com"}], send_invitations=False)
    ids = {member["email"].split("@")[0]: member["id"] for member in admin.get(f"{acme}/members").json()["items"]}
    notice = site.publish("acme", type="compliance", link=f"{site.url}/healthz")
    preview = site.visitor("admin@example.com").submit("/w/acme/imports", pasted="new@example.com")
    operator.ok(f"{acme}/suppressions", recipients=["gone@example.com"])
    admin.post(f"{acme}/reports", json={"reason": "other"})
    things = {
        "slug": "acme",
        "expert": site.workspace("coach", "expert"),
        "member_id": ids["subscriber"],
        "invited": ids["invited"],
        "group_id": operator.ok(f"{acme}/groups", name="Sales")["id"],
        "domain": operator.ok(f"{acme}/domains", domain="acme.com")["domain"],
        "article_id": operator.ok(f"{acme}/articles", **ARTICLE)["id"],
        "import_id": last_part(str(preview.url)),
        "id": notice,
        "broadcast_id": notice,
        "message_id": site.publish("acme"),
        "key_id": operator.ok("/keys", email="subscriber@example.com", label="own")["id"],
        "secret": last_part(site.sign_in_link("subscriber@example.com")),
        "name": operator.ok(f"{acme}/routes", **ROUTE)["name"],
        "transport": operator.ok(f"{acme}/transports", **TRANSPORT)["name"],
        "upstream": own_upstream(site),
        "webhook_id": own_webhook(site),
        "scheduled": operator.ok(f"{acme}/broadcasts", **LATER)["id"],
        "draft_id": "first",
        "recipient": "gone@example.com",
        "tool": "check_messages",
        "file_path": "css/app.css",
        "path": "nothing",
        "job_id": "1",
        "report_id": "1",
        "person_id": "1",
    }
    with site.db.write() as tx:
        broadcast, member_id = tx.get(Broadcast, notice), int(ids["subscriber"])
        # Stored directly, because setting a follow-up needs a mail server.
        tx.insert(FollowUp(broadcast_id=things["message_id"], after_hours=1))
        tx.insert(FollowUpMail(broadcast_id=things["message_id"], member_id=member_id, state=MailState.SENT))
        return things | {
            "invitation": invitations.token_for(tx, int(ids["invited"])),
            "notice_link": last_part(notice_link.address(tx, broadcast, member_id)),
            "unsubscribe_link": last_part(unsubscribing.address(tx, things["message_id"], member_id)),
            "tracked_link": last_part(wording.tracked_link(tx, broadcast.id, member_id)),
        }


def own_upstream(site):
    """It points at the site itself, so that using it asks no resolver and reaches no other server."""
    slug = site.operator.ok("/workspaces/acme/upstreams", **UPSTREAM | {"slug": "docs"})["slug"]
    with site.db.write() as tx:
        tx.find(Upstream, slug=slug).sealed = tx.vault.encrypt(json.dumps({"url": f"{site.url}/mcp", "headers": {}}))
    return slug


def own_webhook(site):
    """Likewise."""
    added = site.operator.ok("/workspaces/acme/webhooks", **WEBHOOK)
    with site.db.write() as tx:
        target = {"url": f"{site.url}/healthz", "secret": added["secret"]}
        tx.get_one(Webhook, added["id"]).sealed = tx.vault.encrypt(json.dumps(target))
    return added["id"]


def last_part(url):
    return urlsplit(url).path.rpartition("/")[2]


ARTICLE = {"title": "Travel", "body": "Book trains early."}
BROADCAST = {"type": "content", "body": "Hello."}
NEXT_MONTH = datetime.now(UTC) + timedelta(days=30)
LATER = BROADCAST | {"send_at": NEXT_MONTH.isoformat()}
CORRECTION = {"body": "Reworded.", "note": "A typo"}
OVERRIDE = {"email": "subscriber@example.com", "reason": "On leave"}
WORKSPACE = {"slug": "new", "name": "New", "kind": "org"}
NAME = {"name": "Field"}
ROUTE = {"name": "hello", "channel": "inbox", "input_schema": {"type": "object"}, "body": "Hello."}
ROUTE_FORM = ROUTE | {"name": "other", "input_schema": '{"type": "object"}', "sends_per_minute": "5"}
TRANSPORT = {"name": "hook", "channel": "webhook", "url": "https://hooks.example.test/"}
UPSTREAM = {"slug": "other", "url": "https://docs.example.test/mcp"}
WEBHOOK = {"url": "https://hooks.example.test/", "events": ["replied"]}
BY_TRANSPORT = {"name": "transport"}
EXPERT = {"slug": "expert"}
INVITATION = {"token": "invitation"}
NOTICE_LINK = {"token": "notice_link"}
UNSUBSCRIBE_LINK = {"token": "unsubscribe_link"}
SCHEDULED = {"broadcast_id": "scheduled", "id": "scheduled"}
OPTIONAL = {"broadcast_id": "message_id", "id": "message_id"}
API = "/api/v1/workspaces/{slug}"

TABLE = {
    # Open to all, or to whoever holds the link.
    "GET /healthz": Rule(EVERYONE),
    "GET /static/{file_path}": Rule(EVERYONE),
    "GET /openapi.json": Rule(EVERYONE),
    "GET /api/v1/openapi.json": Rule(EVERYONE),
    "GET /schema": Rule(EVERYONE),
    "GET /schema/openapi.json": Rule(EVERYONE),
    "GET /schema/{path}": Rule(EVERYONE, answers=404),
    "GET /sign-in": Rule(EVERYONE),
    "POST /sign-in": Rule(EVERYONE, {"email": "admin@example.com"}),
    "GET /sign-in/sent": Rule(EVERYONE, query="?email=admin@example.com"),
    "GET /sign-in/link/{secret}": Rule(EVERYONE),
    "POST /sign-in/link/{secret}": Rule(EVERYONE),
    "GET /sign-in/with/{slug}": Rule(EVERYONE, answers=404),  # No provider is set up.
    "GET /sign-in/with/{slug}/callback": Rule(EVERYONE, answers=404),
    "POST /sign-out": Rule(EVERYONE),
    "GET /s/{slug}": Rule(EVERYONE, using=EXPERT),
    "GET /l/{token}": Rule(EVERYONE, using={"token": "tracked_link"}),
    "GET /invitation/{token}": Rule(EVERYONE, using=INVITATION),
    "POST /invitation/{token}/accept": Rule(EVERYONE, using=INVITATION),
    "POST /invitation/{token}/decline": Rule(EVERYONE, using=INVITATION, answers=409),  # An org's cannot be.
    "GET /notice/{token}": Rule(EVERYONE, using=NOTICE_LINK),
    "POST /notice/{token}": Rule(EVERYONE, {"version": "1"}, using=NOTICE_LINK),
    "GET /compliance/public-key": Rule(EVERYONE),
    "GET /compliance/verify": Rule(EVERYONE),
    # A person's own things.
    "GET /": Rule(SIGNED_IN),
    "POST /mcp": Rule(SIGNED_IN, calls.request("tools/list")),
    "GET /inbox": Rule(SIGNED_IN),
    "POST /inbox/{message_id}/acknowledge": Rule(MEMBERS, {"version": "1"}, using={"message_id": "id"}),
    "POST /inbox/{message_id}/dismiss": Rule(MEMBERS),
    "POST /inbox/{message_id}/restore": Rule(MEMBERS),
    "POST /inbox/{message_id}/reply": Rule(MEMBERS, {"text": "Thanks."}),
    "POST /notice/{token}/reply": Rule(SUBSCRIBER, {"text": "Why?", "kind": "question"}, using=NOTICE_LINK),
    "POST /invitations/{slug}/accept": Rule(MEMBERS),
    "POST /invitations/{slug}/decline": Rule(MEMBERS),
    "POST /s/{slug}/subscribe": Rule(SIGNED_IN, using=EXPERT),
    "POST /s/{slug}/leave": Rule(SIGNED_IN, using=EXPERT),
    "GET /account": Rule(SIGNED_IN),
    "GET /account/data": Rule(SIGNED_IN),
    "GET /account/delete": Rule(SIGNED_IN),
    "POST /account/delete": Rule(SIGNED_IN, {"confirm": "operator@example.com"}, answers=422),
    "POST /account/name": Rule(SIGNED_IN, {"name": "Sam"}),
    "POST /account/sign-out": Rule(SIGNED_IN, answers=303),  # To the sign-in page.
    "GET /report/{slug}": Rule(MEMBERS, query="?message={message_id}"),
    "POST /report/{slug}": Rule(MEMBERS, {"reason": "spam"}),
    f"POST {API}/reports": Rule(MEMBERS, {"reason": "spam"}),
    "GET /preferences": Rule(SIGNED_IN),
    "POST /preferences/cap": Rule(SIGNED_IN, {"cap": "2"}),
    "POST /preferences/mute": Rule(SIGNED_IN, {"muted": "true"}),
    "POST /preferences/arrival": Rule(SIGNED_IN, {"only_when_asked": "true"}),
    "POST /preferences/quiet-hours": Rule(SIGNED_IN, {"quiet_from": "22:00", "quiet_until": "07:00"}),
    "POST /preferences/quiet-hours/clear": Rule(SIGNED_IN),
    "POST /preferences/snooze": Rule(SIGNED_IN, {"hours": "2"}),
    "GET /connect": Rule(SIGNED_IN),
    "POST /connect": Rule(SIGNED_IN, {"scopes": "read"}),
    "GET /connect/keys/{key_id}": Rule(SUBSCRIBER),
    "GET /connect/keys/{key_id}/status": Rule(SUBSCRIBER),
    "POST /connect/keys/{key_id}/revoke": Rule(SUBSCRIBER),
    "GET /api/v1/keys": Rule(SIGNED_IN),
    "POST /api/v1/keys": Rule(SIGNED_IN, {"label": "New"}),
    "DELETE /api/v1/keys/{key_id}": Rule(SUBSCRIBER),
    # The operator's own.
    "GET /metrics": Rule(OPERATOR),
    "GET /operator/workspaces": Rule(OPERATOR),
    "GET /operator/workspaces/{slug}": Rule(OPERATOR),
    "POST /operator/workspaces/{slug}": Rule(OPERATOR, {"daily_sends": "50"}),
    "POST /operator/workspaces/{slug}/suspend": Rule(OPERATOR, {"reason": "Spam"}),
    "POST /operator/workspaces/{slug}/lift": Rule(OPERATOR),
    "GET /operator/reports": Rule(OPERATOR),
    "POST /operator/reports/{report_id}/dismiss": Rule(OPERATOR),
    "GET /operator/people": Rule(OPERATOR),
    "GET /operator/people/{person_id}": Rule(OPERATOR),
    "POST /operator/people/{person_id}/make-operator": Rule(OPERATOR),
    "POST /operator/people/{person_id}/unmake-operator": Rule(OPERATOR),
    "POST /operator/people/{person_id}/sign-in-link": Rule(OPERATOR),
    "POST /operator/people/{person_id}/sign-out": Rule(OPERATOR),
    "POST /operator/people/{person_id}/revoke-key": Rule(OPERATOR),
    "POST /operator/people/{person_id}/revoke-keys": Rule(OPERATOR),
    "GET /operator/status": Rule(OPERATOR),
    "POST /operator/status/test-mail": Rule(OPERATOR),
    "GET /api/v1/operator/workspaces": Rule(OPERATOR),
    "GET /api/v1/operator/workspaces/{slug}": Rule(OPERATOR),
    "PATCH /api/v1/operator/workspaces/{slug}": Rule(OPERATOR, {"daily_sends": 50}),
    "PUT /api/v1/operator/workspaces/{slug}/suspension": Rule(OPERATOR, {"reason": "Spam"}),
    "DELETE /api/v1/operator/workspaces/{slug}/suspension": Rule(OPERATOR),
    "GET /api/v1/operator/reports": Rule(OPERATOR),
    "POST /api/v1/operator/reports/{report_id}/dismiss": Rule(OPERATOR),
    "GET /api/v1/operator/people": Rule(OPERATOR),
    "GET /api/v1/operator/people/{person_id}": Rule(OPERATOR),
    "PUT /api/v1/operator/people/{person_id}/operator": Rule(OPERATOR),
    "DELETE /api/v1/operator/people/{person_id}/operator": Rule(OPERATOR),
    "DELETE /api/v1/operator/people/{person_id}/keys": Rule(OPERATOR),
    "DELETE /api/v1/operator/people/{person_id}/sessions": Rule(OPERATOR),
    "POST /api/v1/operator/people/{person_id}/sign-in-links": Rule(OPERATOR),
    "GET /api/v1/operator/status": Rule(OPERATOR),
    "POST /api/v1/operator/status/test-mail": Rule(OPERATOR),
    "GET /operator/jobs": Rule(OPERATOR),
    "POST /operator/jobs/retry": Rule(OPERATOR),
    "POST /operator/jobs/{job_id}/retry": Rule(OPERATOR),
    "POST /operator/jobs/{job_id}/discard": Rule(OPERATOR),
    "GET /api/v1/operator/jobs": Rule(OPERATOR),
    "POST /api/v1/operator/jobs/retry": Rule(OPERATOR),
    "POST /api/v1/operator/jobs/{job_id}/retry": Rule(OPERATOR),
    "DELETE /api/v1/operator/jobs/{job_id}": Rule(OPERATOR),
    # Workspaces.
    "GET /workspaces/new": Rule(OPERATOR),
    "POST /workspaces/new": Rule(OPERATOR, WORKSPACE),
    "GET /w/{slug}": Rule(MEMBERS),
    "GET /w/{slug}/settings": Rule(ADMIN),
    "POST /w/{slug}/settings": Rule(ADMIN, NAME),
    "POST /w/{slug}/domains": Rule(OPERATOR, {"domain": "example.com"}),
    "POST /w/{slug}/domains/take": Rule(OPERATOR, {"domain": "acme.com"}),
    "GET /w/{slug}/audit": Rule(OVERSEERS),
    "GET /api/v1/workspaces": Rule(SIGNED_IN),
    "POST /api/v1/workspaces": Rule(OPERATOR, WORKSPACE),
    f"GET {API}": Rule(MEMBERS),
    f"PATCH {API}": Rule(ADMIN, NAME),
    f"GET {API}/domains": Rule(OVERSEERS),
    f"POST {API}/domains": Rule(OPERATOR, {"domain": "example.com"}),
    f"DELETE {API}/domains/{{domain}}": Rule(OPERATOR),
    f"GET {API}/audit": Rule(OVERSEERS),
    # Members and groups.
    "GET /w/{slug}/members": Rule(OVERSEERS),
    "GET /w/{slug}/members/invite": Rule(ADMIN),
    "POST /w/{slug}/members/invite": Rule(ADMIN, {"addresses": "new@example.com", "role": "admin"}),
    "POST /w/{slug}/members/bulk": Rule(ADMIN, {"action": "deactivate", "everyone": "5"}),
    "GET /w/{slug}/members/{member_id}": Rule(ADMIN),
    "POST /w/{slug}/members/{member_id}": Rule(ADMIN, NAME),
    "POST /w/{slug}/members/{member_id}/role": Rule(ADMIN, {"role": "admin"}),
    "POST /w/{slug}/members/{member_id}/remove": Rule(ADMIN),
    "POST /w/{slug}/members/{member_id}/resend": Rule(ADMIN, using={"member_id": "invited"}),
    "GET /w/{slug}/groups": Rule(OVERSEERS),
    "POST /w/{slug}/groups": Rule(ADMIN, NAME),
    "GET /w/{slug}/groups/{group_id}": Rule(ADMIN),
    "POST /w/{slug}/groups/{group_id}": Rule(ADMIN, NAME),
    "POST /w/{slug}/groups/{group_id}/delete": Rule(ADMIN),
    f"GET {API}/members": Rule(OVERSEERS),
    f"POST {API}/members": Rule(ADMIN, {"members": [{"email": "new@example.com"}]}),
    f"POST {API}/members/bulk": Rule(ADMIN, {"action": "deactivate", "filter": {}}),
    f"PATCH {API}/members/{{member_id}}": Rule(ADMIN, NAME),
    f"DELETE {API}/members/{{member_id}}": Rule(ADMIN),
    f"GET {API}/groups": Rule(OVERSEERS),
    f"POST {API}/groups": Rule(ADMIN, NAME),
    f"PATCH {API}/groups/{{group_id}}": Rule(ADMIN, NAME),
    f"DELETE {API}/groups/{{group_id}}": Rule(ADMIN),
    # Imports.
    "GET /w/{slug}/imports": Rule(ADMIN),
    "POST /w/{slug}/imports": Rule(ADMIN, {"pasted": "new@example.com"}),
    "GET /w/{slug}/imports/{import_id}": Rule(ADMIN),
    "GET /w/{slug}/imports/{import_id}/live": Rule(ADMIN),
    "POST /w/{slug}/imports/{import_id}/columns": Rule(ADMIN, {"email_column": "1"}),
    "POST /w/{slug}/imports/{import_id}/start": Rule(ADMIN),
    "POST /w/{slug}/imports/{import_id}/retry": Rule(ADMIN),
    "POST /w/{slug}/imports/{import_id}/discard": Rule(ADMIN),
    f"POST {API}/imports": Rule(ADMIN, b"email\nnew@example.com\n"),
    "GET /api/v1/imports/{import_id}": Rule(ADMIN),
    "POST /api/v1/imports/{import_id}/retry": Rule(ADMIN, answers=409),  # It has not failed.
    # Articles.
    "GET /w/{slug}/articles": Rule(MEMBERS),
    "GET /w/{slug}/articles/new": Rule(WRITERS),
    "POST /w/{slug}/articles/new": Rule(WRITERS, ARTICLE),
    "GET /w/{slug}/articles/upload": Rule(WRITERS),
    "POST /w/{slug}/articles/upload": Rule(WRITERS, answers=422),  # No file is sent.
    "GET /w/{slug}/articles/{article_id}": Rule(MEMBERS),
    "GET /w/{slug}/articles/{article_id}/edit": Rule(WRITERS),
    "POST /w/{slug}/articles/{article_id}/edit": Rule(WRITERS, ARTICLE),
    "POST /w/{slug}/articles/{article_id}/delete": Rule(WRITERS),
    f"GET {API}/articles": Rule(MEMBERS),
    f"POST {API}/articles": Rule(WRITERS, ARTICLE),
    f"GET {API}/articles/{{article_id}}": Rule(MEMBERS),
    f"PUT {API}/articles/{{article_id}}": Rule(WRITERS, ARTICLE),
    f"DELETE {API}/articles/{{article_id}}": Rule(WRITERS),
    # Broadcasts.
    "GET /w/{slug}/broadcasts": Rule(STAFF),
    "GET /w/{slug}/replies": Rule(STAFF),
    "GET /w/{slug}/compose": Rule(WRITERS),
    "POST /w/{slug}/compose": Rule(WRITERS, BROADCAST | {"token": "once"}),
    "POST /w/{slug}/compose/preview": Rule(WRITERS, BROADCAST),
    "GET /broadcasts/{broadcast_id}": Rule(STAFF),
    "GET /broadcasts/{broadcast_id}/live": Rule(STAFF),
    "GET /broadcasts/{broadcast_id}/correct": Rule(WRITERS),
    "POST /broadcasts/{broadcast_id}/correct": Rule(WRITERS, CORRECTION),
    f"GET {API}/broadcasts": Rule(STAFF),
    f"POST {API}/broadcasts": Rule(WRITERS, BROADCAST),
    "GET /api/v1/broadcasts/{id}": Rule(STAFF),
    "GET /api/v1/broadcasts/{id}/replies": Rule(STAFF),
    "GET /api/v1/broadcasts/{id}/revisions": Rule(STAFF),
    "POST /api/v1/broadcasts/{id}/corrections": Rule(WRITERS, CORRECTION | {"material": False}),
    "GET /broadcasts/{broadcast_id}/extend": Rule(WRITERS),
    "POST /broadcasts/{broadcast_id}/extend": Rule(WRITERS, {"expires_at": f"{NEXT_MONTH:%FT%R}"}, using=OPTIONAL),
    "POST /api/v1/broadcasts/{id}/extend": Rule(WRITERS, {"expires_at": NEXT_MONTH.isoformat()}, using=OPTIONAL),
    "GET /broadcasts/{broadcast_id}/recall": Rule(WRITERS),
    "POST /broadcasts/{broadcast_id}/recall": Rule(WRITERS),
    "POST /api/v1/broadcasts/{id}/recall": Rule(WRITERS),
    # Drafts and scheduling.
    "POST /w/{slug}/drafts": Rule(WRITERS, BROADCAST | {"token": "once"}),
    "POST /w/{slug}/drafts/{draft_id}/delete": Rule(WRITERS),
    "POST /broadcasts/{broadcast_id}/duplicate": Rule(WRITERS),
    "GET /broadcasts/{broadcast_id}/edit": Rule(WRITERS, using=SCHEDULED),
    "POST /broadcasts/{broadcast_id}/edit": Rule(
        WRITERS, BROADCAST | {"when": "later", "send_at": f"{NEXT_MONTH:%FT%R}"}, using=SCHEDULED
    ),
    "POST /broadcasts/{broadcast_id}/send": Rule(WRITERS, using=SCHEDULED),
    "POST /broadcasts/{broadcast_id}/cancel": Rule(WRITERS, using=SCHEDULED),
    f"GET {API}/drafts": Rule(WRITERS),
    f"GET {API}/drafts/{{draft_id}}": Rule(WRITERS),
    f"PUT {API}/drafts/{{draft_id}}": Rule(WRITERS, BROADCAST),
    f"DELETE {API}/drafts/{{draft_id}}": Rule(WRITERS),
    "POST /api/v1/broadcasts/{id}/duplicate": Rule(WRITERS),
    "PUT /api/v1/broadcasts/{id}": Rule(WRITERS, LATER, using=SCHEDULED),
    "POST /api/v1/broadcasts/{id}/send": Rule(WRITERS, using=SCHEDULED),
    "POST /api/v1/broadcasts/{id}/cancel": Rule(WRITERS, using=SCHEDULED),
    # Outreach. No mail server is set up, so no follow-up can be set.
    "GET /w/{slug}/welcome": Rule(STAFF),
    "POST /w/{slug}/welcome": Rule(WRITERS, {"body": "Welcome."}),
    "POST /w/{slug}/welcome/preview": Rule(WRITERS, {"body": "Welcome."}),
    "POST /w/{slug}/articles/{article_id}/announce": Rule(WRITERS),
    "GET /broadcasts/{broadcast_id}/follow-up": Rule(STAFF, using=OPTIONAL),
    "POST /broadcasts/{broadcast_id}/follow-up": Rule(WRITERS, {"after_hours": "1"}, using=OPTIONAL),
    "POST /broadcasts/{broadcast_id}/follow-up/cancel": Rule(WRITERS, using=OPTIONAL),
    "GET /unsubscribe/{token}": Rule(EVERYONE, using=UNSUBSCRIBE_LINK),
    "POST /unsubscribe/{token}": Rule(EVERYONE, using=UNSUBSCRIBE_LINK),
    "POST /unsubscribe/{token}/confirm": Rule(EVERYONE, using=UNSUBSCRIBE_LINK),
    f"GET {API}/welcome": Rule(STAFF),
    f"PUT {API}/welcome": Rule(WRITERS, {"body": "Welcome."}),
    f"POST {API}/articles/{{article_id}}/announcement": Rule(WRITERS),
    "GET /api/v1/broadcasts/{id}/follow-up": Rule(STAFF, using=OPTIONAL),
    "PUT /api/v1/broadcasts/{id}/follow-up": Rule(WRITERS, {"after_hours": 1}, using=OPTIONAL, answers=409),
    "DELETE /api/v1/broadcasts/{id}/follow-up": Rule(WRITERS, using=OPTIONAL),
    # Insights.
    "GET /w/{slug}/overview": Rule(STAFF),
    "GET /w/{slug}/broadcasts.csv": Rule(STAFF),
    "GET /w/{slug}/replies.csv": Rule(STAFF),
    "GET /w/{slug}/members.csv": Rule(OVERSEERS),
    "GET /w/{slug}/webhooks": Rule(ADMIN),
    "POST /w/{slug}/webhooks": Rule(ADMIN, WEBHOOK),
    "POST /w/{slug}/webhooks/{webhook_id}/test": Rule(ADMIN),
    "POST /w/{slug}/webhooks/{webhook_id}/delete": Rule(ADMIN),
    f"GET {API}/overview": Rule(STAFF),
    f"GET {API}/replies": Rule(STAFF),
    f"GET {API}/broadcasts.csv": Rule(STAFF),
    f"GET {API}/replies.csv": Rule(STAFF),
    f"GET {API}/members.csv": Rule(OVERSEERS),
    f"GET {API}/webhooks": Rule(ADMIN),
    f"POST {API}/webhooks": Rule(ADMIN, WEBHOOK),
    f"POST {API}/webhooks/{{webhook_id}}/test": Rule(ADMIN),
    f"DELETE {API}/webhooks/{{webhook_id}}": Rule(ADMIN),
    # The catalog.
    "GET /w/{slug}/routes": Rule(WRITERS),
    "GET /w/{slug}/routes/history": Rule(WRITERS),
    "GET /w/{slug}/routes/new": Rule(ADMIN),
    "POST /w/{slug}/routes/new": Rule(ADMIN, ROUTE_FORM),
    "POST /w/{slug}/routes/fields": Rule(ADMIN, {"change": "add"}),
    "POST /w/{slug}/routes/preview": Rule(ADMIN, ROUTE_FORM),
    "GET /w/{slug}/routes/edit/{name}": Rule(ADMIN),
    "POST /w/{slug}/routes/edit/{name}": Rule(ADMIN, ROUTE_FORM),
    "POST /w/{slug}/routes/edit/{name}/test": Rule(ADMIN, ROUTE_FORM),
    "POST /w/{slug}/routes/edit/{name}/delete": Rule(ADMIN),
    "GET /w/{slug}/routes/transports": Rule(ADMIN),
    "POST /w/{slug}/routes/transports": Rule(ADMIN, TRANSPORT),
    "POST /w/{slug}/routes/transports/{name}/delete": Rule(ADMIN, using=BY_TRANSPORT),
    "GET /w/{slug}/routes/controls": Rule(ADMIN),
    "POST /w/{slug}/routes/controls": Rule(ADMIN, {"deny": "**"}),
    "POST /w/{slug}/routes/controls/unsuppress": Rule(ADMIN, {"recipient": "gone@example.com"}),
    f"GET {API}/routes": Rule(WRITERS),
    f"POST {API}/routes": Rule(ADMIN, ROUTE | {"name": "other"}),
    f"GET {API}/routes/{{name}}": Rule(WRITERS),
    f"PUT {API}/routes/{{name}}": Rule(ADMIN, ROUTE),
    f"DELETE {API}/routes/{{name}}": Rule(ADMIN),
    f"POST {API}/routes/{{name}}/render": Rule(WRITERS, {"input": {}}),
    f"POST {API}/routes/{{name}}/send": Rule(WRITERS, {"to": "subscriber@example.com"}),
    f"GET {API}/route-history": Rule(WRITERS),
    f"GET {API}/route-stats": Rule(WRITERS),
    f"GET {API}/route-policy": Rule(ADMIN),
    f"PUT {API}/route-policy": Rule(ADMIN, {"deny": ["**"]}),
    f"GET {API}/transports": Rule(ADMIN),
    f"POST {API}/transports": Rule(ADMIN, TRANSPORT),
    f"DELETE {API}/transports/{{name}}": Rule(ADMIN, using=BY_TRANSPORT),
    f"GET {API}/suppressions": Rule(ADMIN),
    f"POST {API}/suppressions": Rule(ADMIN, {"recipients": ["new@example.com"]}),
    f"DELETE {API}/suppressions/{{recipient}}": Rule(ADMIN),
    # The gateway.
    "GET /connect/gateway/{slug}/{upstream}": Rule(MEMBERS),
    "GET /w/{slug}/upstreams": Rule(ADMIN),
    "GET /w/{slug}/upstreams/new": Rule(ADMIN),
    "POST /w/{slug}/upstreams/new": Rule(ADMIN, UPSTREAM),
    "GET /w/{slug}/upstreams/edit/{upstream}": Rule(ADMIN),
    "POST /w/{slug}/upstreams/edit/{upstream}": Rule(ADMIN, {"description": "Manuals"}),
    "POST /w/{slug}/upstreams/edit/{upstream}/test": Rule(ADMIN),
    "POST /w/{slug}/upstreams/edit/{upstream}/delete": Rule(ADMIN),
    f"GET {API}/upstreams": Rule(ADMIN),
    f"POST {API}/upstreams": Rule(ADMIN, UPSTREAM),
    f"PATCH {API}/upstreams/{{upstream}}": Rule(ADMIN, {"description": "Manuals"}),
    f"DELETE {API}/upstreams/{{upstream}}": Rule(ADMIN),
    f"POST {API}/upstreams/{{upstream}}/test": Rule(ADMIN),
    # Compliance and evidence.
    "GET /w/{slug}/compliance": Rule(OVERSEERS),
    "GET /w/{slug}/compliance/groups": Rule(OVERSEERS),
    "GET /w/{slug}/compliance/groups/{group_id}": Rule(OVERSEERS),
    "GET /w/{slug}/compliance/people": Rule(OVERSEERS),
    "GET /w/{slug}/compliance/people/{member_id}": Rule(OVERSEERS),
    "POST /w/{slug}/compliance/people/{member_id}": Rule(
        ADMIN, {"record": "exemption", "version": "1", "reason": "On leave"}, "?notice={id}"
    ),
    "GET /compliance/{broadcast_id}": Rule(OVERSEERS),
    "POST /compliance/{broadcast_id}/remind": Rule(ADMIN),
    "GET /compliance/{id}/evidence.csv": Rule(OVERSEERS),
    "GET /compliance/{id}/evidence.json": Rule(OVERSEERS),
    f"GET {API}/notices": Rule(OVERSEERS),
    f"GET {API}/members/{{member_id}}/compliance": Rule(OVERSEERS),
    "GET /api/v1/broadcasts/{id}/compliance": Rule(OVERSEERS),
    "GET /api/v1/broadcasts/{id}/compliance/people": Rule(OVERSEERS),
    "GET /api/v1/broadcasts/{id}/evidence.csv": Rule(OVERSEERS),
    "GET /api/v1/broadcasts/{id}/evidence.json": Rule(OVERSEERS),
    "POST /api/v1/broadcasts/{id}/acknowledgments": Rule(ADMIN, OVERRIDE),
    "POST /api/v1/broadcasts/{id}/exemptions": Rule(ADMIN, OVERRIDE),
    "POST /api/v1/broadcasts/{id}/reminders": Rule(ADMIN, answers=409),  # No mail server is set up.
    "GET /.well-known/oauth-protected-resource": Rule(EVERYONE),
    "GET /.well-known/oauth-protected-resource/{endpoint}": Rule(EVERYONE, using={"endpoint": "slug"}, answers=404),
    "GET /.well-known/oauth-authorization-server": Rule(EVERYONE),
    "GET /.well-known/oauth-authorization-server/{endpoint}": Rule(EVERYONE, using={"endpoint": "slug"}, answers=404),
    # tests/oauth takes these with a real client.
    "POST /oauth/register": Rule(EVERYONE, answers=400),
    "POST /oauth/token": Rule(EVERYONE, answers=400),
    "POST /oauth/revoke": Rule(EVERYONE, answers=400),
    "GET /oauth/authorize": Rule(SIGNED_IN, answers=400),
    "POST /oauth/authorize": Rule(SIGNED_IN, answers=400),
    "GET /api/v1/account": Rule(SIGNED_IN),
    "PATCH /api/v1/account": Rule(SIGNED_IN, {"name": "Sam"}),
    "DELETE /api/v1/account": Rule(SIGNED_IN, query="?confirm=operator@example.com", answers=422),
    "GET /api/v1/account/data": Rule(SIGNED_IN),
    "DELETE /api/v1/account/sessions": Rule(SIGNED_IN),
    "POST /api/v1/inbox/showings": Rule(SIGNED_IN, {"room": 4000}),
    "POST /api/v1/inbox/tools/{tool}": Rule(SIGNED_IN, {}),
    "POST /mcp/{workspace}/{upstream}": Rule(MEMBERS, calls.request("ping"), using={"workspace": "slug"}),
    "GET /mcp/{workspace}/{upstream}": Rule(MEMBERS, using={"workspace": "slug"}, answers=405),
    "DELETE /mcp/{workspace}/{upstream}": Rule(MEMBERS, using={"workspace": "slug"}, answers=405),
}
