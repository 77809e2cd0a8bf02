"""Quiet hours, asking first and a lower cap, which a person sets; and suspension, which the operator does."""

from datetime import UTC, datetime

from tests.support.calls import listed, manage, refusal, shown
from tests.support.databases import sqlite_only
from tests.support.pages import words
from webapp.accounts.models import Workspace
from webapp.broadcasts.models import Broadcast
from webapp.delivery import figures

NIGHT = {"quiet_from": "22:00", "quiet_until": "7:00", "time_zone": "america/new york"}


def move_to(site, moment):
    site.clock.shift += datetime.fromisoformat(moment).replace(tzinfo=UTC) - site.clock.now()


def test_rule_7_quiet_hours_delay_even_a_notice_by_the_persons_own_clock(site, ann):
    bob = site.member("acme", "bob@example.com")
    move_to(site, "2031-03-08 12:00")
    notice = site.publish("acme", type="compliance", expires_at="2032-01-01T00:00:00Z")
    unseen = site.publish("acme", expires_at="2031-03-08T13:00:00Z")
    assert "22:00 to 07:00, America/New_York time" in manage(ann, "set_quiet_hours", **NIGHT)
    assert "Quiet hours: 22:00 to 07:00, America/New_York time." in manage(ann, "show")
    # New York's clocks go forward in the first of these nights, and back in the second.
    for moment, quiet in (
        ("2031-03-09 02:59", False),
        ("2031-03-09 03:00", True),
        ("2031-03-09 10:59", True),
        ("2031-03-09 11:00", False),
        ("2031-11-02 02:00", True),
        ("2031-11-02 11:59", True),
        ("2031-11-02 12:00", False),
        ("2031-11-03 04:00", True),
    ):
        move_to(site, moment)
        with site.db.read() as tx:
            assert figures.why_unreached(tx, tx.get(Broadcast, unseen))["muted"] == quiet, moment
        assert shown(ann) == ([] if quiet else [notice]), moment
    assert listed(ann) == shown(bob) == [notice]
    manage(ann, "clear_quiet_hours")
    assert shown(ann) == [notice]
    assert "America/New_York" in manage(ann, "set_quiet_hours", quiet_from="08:00", quiet_until="24:00")


def test_only_when_asked_holds_back_optional_messages_and_a_cap_holds_all(site, ann):
    optional, notice = site.publish("acme"), site.publish("acme", type="compliance")
    manage(ann, "only_when_asked")
    assert shown(ann) == [notice]
    with site.db.read() as tx:
        assert figures.why_unreached(tx, tx.get(Broadcast, optional))["muted"] == 1
    assert listed(ann) == [notice, optional]
    manage(ann, "set_daily_cap", cap=1)
    assert "only when asked: yes.\nDaily cap: 1 " in manage(ann, "show")
    manage(ann, "deliver_automatically")
    assert shown(ann) == []
    manage(ann, "set_daily_cap", cap=5)
    assert shown(ann) == [optional]


@sqlite_only
def test_bad_limits_are_refused_by_name_and_a_host_sets_none(site, ann):
    before = manage(ann, "show")
    for fault, cause in (
        ({"time_zone": "Mars/Olympus"}, "time_zone: “Mars/Olympus” is not a time zone."),
        ({"time_zone": "Europe"}, "time_zone: “Europe” is not a time zone."),
        ({"time_zone": ""}, "time_zone: Give your time zone"),
        ({"quiet_from": "10pm"}, "quiet_from: “10pm” is not a time of day."),
        ({"quiet_until": "24:30"}, "quiet_until: “24:30” is not a time of day."),
        ({"quiet_until": "14:01"}, "up to 16 hours"),
        ({"quiet_until": "22:00"}, "up to 16 hours"),
    ):
        assert cause in refusal(ann, "manage_messages", action="set_quiet_hours", **NIGHT | fault)
    for cap in (0, 6):
        assert "from 1 to 5" in refusal(ann, "manage_messages", action="set_daily_cap", cap=cap)
    host = site.member("acme", "admin@example.com", "admin", scopes=["deliver"])
    for action in ("set_quiet_hours", "clear_quiet_hours", "only_when_asked", "deliver_automatically", "set_daily_cap"):
        asked = {"email": "ann@example.com", "arguments": {"action": action, "cap": 1, **NIGHT}}
        assert host.post("/inbox/tools/manage_messages", json=asked).json()["code"] == "host_cannot"
    assert manage(ann, "show") == before


def test_a_suspended_workspace_reaches_nobody_until_that_is_lifted(site, ann):
    def suspend(since):
        with site.db.write() as tx:
            tx.find(Workspace, slug="acme").suspended_at = since

    site.member(site.workspace("coach", "expert"), "ann@example.com")
    notice, other = site.publish("acme", "Read the policy.", "compliance"), site.publish("coach")
    browser = site.visitor("ann@example.com")
    suspend(site.clock.now())
    assert shown(ann) == listed(ann) == [other]
    assert "no such message" in refusal(ann, "acknowledge_message", message_id=notice)
    for path in ("/inbox", "/inbox?shelf=earlier", "/account/data"):
        assert "Read the policy." not in browser.get(path).text
    assert "Acme Suspended" in words(browser.get("/preferences"))
    suspend(None)
    assert shown(ann) == [notice]
    assert f'href="/report/acme?message={notice}"' in browser.get("/inbox").text
