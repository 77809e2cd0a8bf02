def leads_to(visitor, path):
    return visitor.get(path, follow_redirects=False).headers["location"]


def test_everyone_starts_in_the_right_place(site):
    assert leads_to(site.visitor(), "/") == "/sign-in"
    operator = site.visitor("operator@example.com")
    assert "Welcome to Tidings" in operator.get("/").text
    site.member(site.workspace(), "ann@example.com")
    assert leads_to(operator, "/") == leads_to(operator, "/w/acme") == "/w/acme/overview"
    operator.get(f"/w/{site.workspace('zenith')}/settings")
    assert leads_to(operator, "/") == "/w/zenith/overview"
    ann = site.visitor("ann@example.com")
    assert (leads_to(ann, "/"), leads_to(ann, "/w/acme")) == ("/inbox", "/w/acme/articles")
    assert ann.get("/workspaces/new").status_code == 403


def test_a_workspace_is_made_described_and_filled(site):
    operator = site.visitor("operator@example.com")
    refused = operator.submit("/workspaces/new", name="Kept", slug="no spaces", kind="expert")
    assert (refused.status_code, 'value="Kept"' in refused.text) == (422, True)
    operator.submit("/workspaces/new", name="Acme", slug="acme", kind="expert", join="true")
    assert f"{site.url}/s/acme" in operator.submit("/w/acme/settings", name="Acme", description="<b>Hi</b>").text
    assert "&lt;b&gt;Hi" in site.visitor().get("/s/acme").text
    refused = operator.submit("/w/acme/members/invite", addresses="ann@example.com\nbob", role="author")
    assert (refused.status_code, "Line 2" in refused.text) == (422, True)
    done = operator.submit(
        "/w/acme/members/invite", addresses="ann@example.com operator@example.com", role="subscriber"
    )
    assert "Added 1 person. Already on the list: 1 person." in done.text
    ann, own = site.operator.get("/workspaces/acme/members").json()["items"]
    assert own["role"] == "admin"
    operator.submit(f"/w/acme/members/{ann['id']}/role", role="auditor")
    assert "ann@example.com" in operator.get("/w/acme/members?role=auditor").text
    operator.submit(f"/w/acme/members/{ann['id']}/remove")
    assert "Nobody matches" in operator.get("/w/acme/members?q=ann").text
