from contextlib import ExitStack

import pytest

from tests.support.databases import sqlite_only

pytestmark = sqlite_only


@pytest.mark.parametrize("token", ["", "é", "wrong"])
def test_a_wrong_csrf_token_is_refused(site, token):
    assert site.visitor().submit("/sign-in", email="a@example.com", _csrf_token=token).status_code == 403


@pytest.mark.parametrize("path", ["/static/" + "a" * 400, "/static/%00", "/w/%00/broadcasts"])
def test_an_impossible_path_is_not_found(site, path):
    assert site.visitor().get(path).status_code == 404


def test_rest_errors_are_problem_documents(site):
    assert site.operator.get("/broadcasts/%00").json()["code"] == "not_found"
    assert site.operator.post("/workspaces").json()["detail"] == "Send a JSON object as the request body."
    assert site.operator.post("/keys", json={"label": "a", "x": 1}).json()["detail"] == "x: There is no such field."


def test_text_typed_after_the_session_ended_is_handed_back(site):
    reply = site.visitor().submit("/w/acme/compose", body="An hour of work")
    assert (reply.status_code, "An hour of work" in reply.text) == (401, True)


def test_one_person_cannot_hold_every_live_stream(site):
    path, operator = f"/broadcasts/{site.publish(site.workspace())}/live", site.visitor("operator@example.com")
    with ExitStack() as stack:
        lines = [stack.enter_context(operator.stream("GET", path)).iter_lines() for _ in range(10)]
        assert all(next(stream).startswith("data:") for stream in lines)
        assert operator.get(path).status_code == 429


def test_a_key_past_its_requests_is_told_when_to_return(start_site):
    site = start_site(requests_per_minute=5)
    site.clock.advance(seconds=60 - site.clock.now().second)
    other = site.member(site.workspace(), "a@example.com")
    replies = [other.get("/workspaces") for _ in range(6)]
    assert [reply.status_code for reply in replies] == [200] * 5 + [429]
    assert 1 <= int(replies[-1].headers["retry-after"]) <= 60
    assert other.post(f"{site.url}/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "ping"}).status_code == 429
    assert site.operator.get("/workspaces").status_code == 200
    site.clock.advance(minutes=1)
    assert other.get("/workspaces").status_code == 200


def test_a_key_bound_to_a_workspace_cannot_revoke_a_wider_one(site):
    wide = site.member(site.workspace(), "a@example.com", "admin")
    [wide_key] = wide.get("/keys").json()["items"]
    bound = site.api(wide.ok("/keys", label="bound", scopes=["keys"], workspace="acme")["key"])
    assert bound.delete(f"/keys/{wide_key['id']}").status_code == 404
    assert [key["label"] for key in bound.get("/keys").json()["items"]] == ["bound"]


def test_an_invited_employee_cannot_decline_their_way_off_the_staff_list(site):
    admin = site.member(site.workspace(), "admin@example.com", "admin")
    admin.ok("/workspaces/acme/members", members=[{"email": "ann@example.com"}])
    assert "You need not accept" in site.visitor("ann@example.com").submit("/invitations/acme/decline").text
    assert admin.get("/workspaces/acme/members?status=invited").json()["total"] == 1
