from dataclasses import replace

import pytest

from tests.support.databases import sqlite_only
from webapp.accounts import keys
from webapp.gateway import upstreams
from webapp.gateway.models import Upstream
from webapp.infra.errors import Forbidden, NotFound

ALL = "/workspaces/acme/upstreams"
SECRETS = {"url": "https://docs.example.test/mcp?token=hush-1", "headers": {"Authorization": "Bearer hush-2"}}


@pytest.fixture
def admin(site):
    return site.member(site.workspace(), "ada@example.com", "admin")


def target(site, client, slug="docs", **actor_changes):
    with site.db.read() as tx:
        return upstreams.target_for(tx, replace(keys.authenticate(tx, client.key), **actor_changes), "acme", slug)


def test_secrets_are_stored_encrypted_and_never_shown(site, admin):
    reply = admin.post(ALL, json={"slug": "docs", **SECRETS})
    assert reply.status_code == 201
    assert reply.json()["gateway_url"] == f"{site.url}/mcp/acme/docs"
    assert admin.get(ALL).json()["items"] == [reply.json()]
    found = target(site, admin)
    assert {"url": found.url, "headers": found.headers} == SECRETS
    log = admin.get("/workspaces/acme/audit").text
    assert "upstream.created" in log
    with site.db.read() as tx:
        assert "hush" not in reply.text + log + repr(found) + tx.find(Upstream).model_dump_json()
    assert admin.post(ALL, json={"slug": "docs", **SECRETS}).json()["code"] == "slug_taken"


def test_only_joined_members_of_its_groups_reach_an_upstream(site, admin):
    seller = site.member("acme", "sam@example.com", groups=["Legal", "Sales"])
    lawyer = site.member("acme", "lea@example.com", groups=["Legal"])
    admin.ok(ALL, slug="docs", **SECRETS)
    admin.ok(ALL, slug="crm", groups=["sales"], **SECRETS)
    assert target(site, lawyer).id != target(site, seller, "crm").id

    outsider = site.member(site.workspace("zenith"), "out@example.com")
    admin.ok("/workspaces/acme/members", members=[{"email": "out@example.com"}], send_invitations=False)
    site.member("zenith", "sam@example.com")
    bound = site.api(site.operator.ok("/keys", email="sam@example.com", label="z", workspace="zenith")["key"])
    refused = [(lawyer, "crm"), (admin, "crm"), (seller, "none"), (outsider,), (bound,), (site.operator,)]
    for asking in refused:
        with pytest.raises(NotFound):
            target(site, *asking)
    with pytest.raises(Forbidden):
        target(site, seller, scopes=frozenset({"send"}))
    site.member("acme", "sam@example.com", groups=["Legal"])
    with pytest.raises(NotFound):
        target(site, seller, "crm")


def test_stored_headers_do_not_follow_an_upstream_to_another_server(site, admin):
    admin.ok(ALL, slug="docs", **SECRETS)
    first = target(site, admin)
    for url in ("https://other.example.test/mcp", "http://docs.example.test/mcp", "https://docs.example.test:8443/"):
        assert admin.patch(f"{ALL}/docs", json={"url": url}).json()["code"] == "headers_needed"
    assert target(site, admin) == first

    revisions = {first.revision}
    for change in ({"description": "Manuals"}, {"url": "https://DOCS.example.test:443/v2"}):
        assert admin.patch(f"{ALL}/docs", json=change).status_code == 200
        assert target(site, admin).headers == SECRETS["headers"]
        revisions.add(target(site, admin).revision)
    assert len(revisions) == 3
    moved = admin.patch(f"{ALL}/docs", json={"url": "https://other.example.test/", "headers": {}}).json()
    assert (moved["host"], moved["description"], target(site, admin).headers) == ("other.example.test", "Manuals", {})


@sqlite_only
def test_bad_input_is_refused_without_repeating_a_secret(site, admin):
    own_headers = ("Connection", "Transfer-Encoding", "Host", "Content-Length", "MCP-Session-Id", "Proxy-Authorization")
    faults = [
        *({"headers": {name: "hush"}} for name in (*own_headers, "Key: hush", "")),
        *({"headers": {"X-Key": value}} for value in ("hush\r\nX-Other: 1", "hüsh", "", "hush" * 2001)),
        {"headers": {"X-Key": "hush", "x-key": "hush"}},
        {"headers": {f"X-{n}": "hush" for n in range(21)}},
        *({"url": url} for url in (f"{site.url}/mcp", "ftp://docs.example.test/", "https://a:hush@docs.example.test/")),
        {"groups": ["Nobody"]},
        {"slug": "a/b"},
    ]
    for fault in faults:
        reply = admin.post(ALL, json={"slug": "docs", **SECRETS} | fault)
        assert (reply.status_code, reply.json()["field"]) == (422, *fault), reply.text
        assert "hush" not in reply.text
    assert admin.get(ALL).json()["total"] == 0


def test_a_group_stays_while_an_upstream_names_it(site, admin):
    group = f"/workspaces/acme/groups/{admin.ok('/workspaces/acme/groups', name='Sales')['id']}"
    admin.ok(ALL, slug="crm", groups=["Sales"], **SECRETS)
    refused = admin.delete(group)
    assert refused.status_code == 409 and "crm" in refused.json()["detail"]
    assert (
        "cannot be deleted"
        in site.visitor("ada@example.com").submit(group.replace("/workspaces/", "/w/") + "/delete").text
    )
    assert [admin.delete(path).status_code for path in (f"{ALL}/crm", f"{ALL}/crm", group)] == [204, 404, 204]
