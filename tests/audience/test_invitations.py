import re

import pytest

from tests.support.smtp import links_in

MEMBERS = "/workspaces/acme/members"
ANN = [{"email": "ann@example.com"}]


@pytest.fixture
def owner(site):
    return site.member(site.workspace(kind="expert"), "owner@example.com", "admin")


@pytest.fixture
def links(site, capsys):
    """The invitation links mailed since the last call."""

    def mailed():
        site.settle()
        return re.findall(r"/invitation/\S+", capsys.readouterr().err)

    return mailed


def ann_is(owner, status):
    return owner.get(MEMBERS, params={"q": "ann", "status": status}).json()["total"] == 1


def test_the_link_changes_nothing_until_its_button_and_signs_nobody_in(site, owner, links):
    owner.ok(MEMBERS, members=ANN)
    (link,) = links()
    stranger = site.visitor()
    assert stranger.head(link).is_success
    assert "Join Acme?" in stranger.get(link).text
    assert ann_is(owner, "invited")
    landed = stranger.submit(f"{link}/accept").url
    assert (landed.path, dict(landed.params)) == ("/sign-in", {"next": "/connect", "email": "ann@example.com"})
    assert "tidings_session" not in stranger.cookies
    assert stranger.submit(f"{link}/decline").status_code == 409
    assert ann_is(owner, "joined")


def test_the_operator_invites_unless_they_choose_to_add_and_either_way_people_are_told(start_site, smtp):
    site = start_site(smtp_url=smtp.url)
    site.member(site.workspace(), "quiet@example.com")
    operator = site.visitor("operator@example.com")
    operator.submit("/w/acme/members/invite", addresses="ann@example.com", role="subscriber")
    operator.submit("/w/acme/members/invite", addresses="bob@example.com", role="subscriber", at_once="true")
    for _ in range(2):
        site.operator.post("/workspaces/acme/imports?send_invitations=true", content=b"email\ncy@example.com\n")
        site.settle()
    assert ann_is(site.operator, "invited")
    assert sorted((mail["To"], mail["Subject"]) for mail in smtp.messages) == [
        ("ann@example.com", "Acme invites you to join on Tidings"),
        ("bob@example.com", "You were added to Acme on Tidings"),
        ("cy@example.com", "You were added to Acme on Tidings"),
    ]
    assert links_in(smtp.to("bob@example.com")[0]) == [f"{site.url}/connect"]


def test_only_the_person_can_undo_declining(site, owner, links):
    owner.ok(MEMBERS, members=ANN)
    (link,) = links()
    assert "Invitation declined" in site.visitor().submit(f"{link}/decline").text
    assert owner.ok(MEMBERS, members=ANN)["left"] == 1
    assert links() == []
    assert site.visitor("bob@example.com").submit("/invitations/acme/accept").status_code == 404
    site.visitor().submit(f"{link}/accept")
    assert ann_is(owner, "joined")


def test_a_mistyped_expired_or_withdrawn_link_is_refused(site, owner, links):
    owner.ok(MEMBERS, members=[*ANN, {"email": "bob@example.com"}])
    anns, bobs = links()
    owner.delete(f"{MEMBERS}/{owner.get(MEMBERS, params={'q': 'bob'}).json()['items'][0]['id']}")
    stranger = site.visitor()
    assert stranger.submit(f"{bobs}/accept").status_code == stranger.get(anns[:-1]).status_code == 422
    site.clock.advance(days=15)
    assert "expired" in stranger.submit(f"{anns}/accept").text
    assert ann_is(owner, "invited")


def test_one_person_gets_few_mails_however_they_are_asked_for(site, owner, links):
    assert owner.ok(MEMBERS, members=ANN, send_invitations=False)["mailed"] == 0
    assert links() == []
    ann = owner.get(MEMBERS, params={"q": "ann"}).json()["items"][0]["id"]
    browser = site.visitor("owner@example.com")
    for _ in range(5):
        browser.submit(f"/w/acme/members/{ann}/resend")
    assert len(links()) == 3
    owner.delete(f"{MEMBERS}/{ann}")
    assert owner.ok(MEMBERS, members=ANN)["not_mailed"] == 1
    site.clock.advance(days=1)
    browser.submit(f"/w/acme/members/{ann}/resend")
    assert len(links()) == 1
