from tests.support import calls
from tests.support.databases import sqlite_only
from tests.support.furnishing import ROUTE, own_upstream
from tests.support.pages import words
from tests.support.smtp import links_in


def suspend(site, slug="acme"):
    reply = site.operator.put(f"/operator/workspaces/{slug}/suspension", json={"reason": "Phishing <links>"})
    assert reply.status_code == 204, reply.text


def lift(site, slug="acme"):
    assert site.operator.delete(f"/operator/workspaces/{slug}/suspension").status_code == 204
    site.settle()


def test_no_mail_leaves_a_suspended_org_and_its_notices_resume(start_site, smtp):
    site = start_site(smtp_url=smtp.url)
    admin = site.member(site.workspace(), "ada@example.com", "admin", scopes=["read", "send", "admin", "notify"])
    admin.ok("/workspaces/acme/members", members=[{"email": "early@example.com"}])
    site.settle()
    invitation = links_in(smtp.to("early@example.com")[0])[0]
    admin.ok("/workspaces/acme/routes", **ROUTE | {"channel": "email", "subject": "Hello"})
    send = {"to": "ada@example.com"}

    smtp.refuse_for_a_while()
    admin.ok("/workspaces/acme/members", members=[{"email": "queued@example.com"}])
    assert admin.ok("/workspaces/acme/routes/hello/send", **send)["status"] == "queued"
    notice = site.publish("acme", type="compliance")
    suspend(site)
    smtp.accept()
    smtp.messages.clear()
    for _ in range(3):
        site.clock.advance(days=3)
        site.settle()
    assert smtp.messages == []
    assert "suspended before this could be sent" in admin.get("/workspaces/acme/route-history").text
    [queued] = admin.get("/workspaces/acme/members?q=queued").json()["items"]
    assert queued["invited_at"] is None

    refused = [
        admin.post("/workspaces/acme/members", json={"members": [{"email": "new@example.com"}]}),
        admin.post("/workspaces/acme/members/bulk", json={"action": "resend_invitations", "filter": {}}),
        admin.post("/workspaces/acme/routes/hello/send", json=send),
        admin.post(f"/broadcasts/{notice}/reminders"),
    ]
    assert [(reply.status_code, reply.json()["code"]) for reply in refused] == [(403, "workspace_suspended")] * 4
    assert "has suspended Acme" in words(site.visitor().submit(f"{invitation}/accept"))
    assert admin.get(f"/broadcasts/{notice}/evidence.csv").is_success
    assert "Their reason: “Phishing <links>”" in words(site.visitor("ada@example.com").get("/w/acme/members"))

    lift(site)
    assert len(smtp.to("early@example.com")) == 1
    assert admin.ok("/workspaces/acme/routes/hello/send", **send)["status"] == "sent"
    assert site.visitor().submit(f"{invitation}/accept").is_success
    assert "suspended" not in words(site.visitor("ada@example.com").get("/w/acme/members"))
    log = admin.get("/workspaces/acme/audit").text
    assert "workspace.suspended" in log
    assert "workspace.restored" in log


def test_a_welcome_waits_for_the_lifting_and_a_follow_up_must_be_set_again(start_site, smtp):
    site = start_site(smtp_url=smtp.url)
    site.operator.put(f"/workspaces/{site.workspace()}/welcome", json={"body": "Hello."}).raise_for_status()
    ann = site.member("acme", "ann@example.com")
    follow_up = f"/broadcasts/{site.publish('acme')}/follow-up"
    site.operator.put(follow_up, json={"after_hours": 1}).raise_for_status()
    suspend(site)
    site.clock.advance(hours=2)
    site.settle()
    assert calls.shown(ann) == calls.listed(ann) == smtp.messages == []
    assert site.operator.put(follow_up, json={"after_hours": 1}).json()["code"] == "workspace_suspended"
    lift(site)
    site.operator.put(follow_up, json={"after_hours": 1}).raise_for_status()
    site.settle()
    assert (len(smtp.to("ann@example.com")), len(calls.shown(ann))) == (1, 2)


def test_a_suspended_expert_leaves_search_and_people_can_still_leave(site):
    ann = site.member(site.workspace("coach", "expert"), "ann@example.com")
    site.member("coach", "bob@example.com")
    article = site.operator.ok("/workspaces/coach/articles", title="Trains", body="Book trains early.")["id"]
    assert "Book trains" in calls.answer(ann, "search_knowledge", query="trains")
    site.publish("coach", link=f"{site.url}/healthz")
    link = calls.paragraphs(ann)[0].rpartition(" ")[2]
    suspend(site, "coach")
    assert site.visitor().get(link).status_code == 403
    assert "has suspended Coach" in calls.refusal(ann, "read_article", id=article)
    assert "Book trains" not in calls.answer(ann, "search_knowledge", query="trains")
    assert ann.get("/workspaces/coach").json()["suspended_at"]

    bob = site.visitor("bob@example.com")
    seen = words(bob.get("/w/coach/articles")) + ann.get("/workspaces/coach").text
    assert "The operator suspended Coach" in seen
    assert "Phishing" not in seen
    left = bob.submit("/s/coach/leave")
    assert "You have left Coach" in words(left)
    assert "takes no new subscribers" in words(left)
    assert "/s/coach/subscribe" not in left.text
    assert "has suspended Coach" in words(bob.submit("/s/coach/subscribe"))

    lift(site, "coach")
    assert site.visitor().get(link).json() == {"status": "ok"}
    assert "Book trains" in calls.answer(ann, "search_knowledge", query="trains")
    assert "You are subscribed" in words(bob.submit("/s/coach/subscribe"))


@sqlite_only
def test_a_suspended_workspace_has_no_gateway(site):
    ann = site.member(site.workspace(), "ann@example.com", "admin")
    path = f"/mcp/acme/{own_upstream(site)}"

    def ping():
        return ann.post(site.url + path, json=calls.request("ping")).text

    suspend(site)
    assert "has suspended Acme" in ping()
    assert ann.post("/workspaces/acme/upstreams/docs/test").json()["code"] == "workspace_suspended"
    lift(site)
    assert "suspended" not in ping()
