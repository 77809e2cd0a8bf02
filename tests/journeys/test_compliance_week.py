"""A spreadsheet on Monday, a policy on Tuesday, an auditor on Friday."""

import csv
import hashlib
from datetime import timedelta

from playwright.sync_api import expect

from tests.support.commands import tidings
from tests.support.pages import figure
from tests.support.ports import eventually
from tests.support.smtp import links_in

STAFF = """Staff list;;
Name;E-Mail;Group
Ana Díaz;Ana@Example.com;Finance
Jörg Müller;jorg@example.com;Engineering
=Zoë;zoe@example.com;Finance
Nobody;nobody.example.com;Finance
"""
POLICY = "Customer data stays out of prompts."


def test_from_a_staff_list_to_verified_evidence(start_site, open_page, secure_smtp, tmp_path):
    site = start_site(run_jobs=True, smtp_url=secure_smtp.url)
    site.member(site.workspace(), "admin@example.com", "admin")
    site.member("acme", "auditor@example.com", "auditor")

    admin = open_page(site, "admin@example.com")
    admin.on("dialog", lambda dialog: dialog.accept())
    admin.goto("/w/acme/imports")
    staff = {"name": "staff.csv", "mimeType": "text/csv", "buffer": STAFF.encode("cp1252")}
    admin.get_by_label("Upload a list").set_input_files(staff)
    admin.get_by_role("button", name="Preview").click()
    admin.get_by_role("link", name="1 row has a problem").click()
    expect(admin.locator("main")).to_contain_text("nobody.example.com")
    admin.get_by_role("button", name="Import 3 people").click()
    expect(admin.get_by_role("link", name="See members")).to_be_visible()

    site.clock.advance(days=1)
    admin.goto("/w/acme/compliance")
    admin.get_by_role("link", name="New notice").first.click()
    admin.get_by_label("Message").fill(POLICY)
    admin.get_by_label("What people attest to").fill("I will keep it out.")
    admin.get_by_text("Send to some groups only").click()
    for group in ("Finance", "Engineering"):
        admin.get_by_label(group).check()
    admin.get_by_label("Due").fill(f"{site.clock.now() + timedelta(days=2):%Y-%m-%dT%H:%M}")
    admin.get_by_role("button", name="Publish").click()
    admin.get_by_role("link", name="Acknowledgments").click()

    phone = open_page(site, viewport={"width": 375, "height": 700})
    phone.goto(links_in(eventually(lambda: secure_smtp.to("ana@example.com"))[0])[0])
    expect(phone.get_by_text("I will keep it out.")).to_be_visible()
    phone.get_by_role("button", name="Acknowledge").click()
    expect(phone.get_by_text("Acknowledged on")).to_be_visible()

    admin.reload()
    admin.get_by_role("button", name="Remind now").click()
    eventually(lambda: len(secure_smtp.to("jorg@example.com")) == len(secure_smtp.to("zoe@example.com")) == 2)

    site.clock.advance(days=3)
    eventually(lambda: secure_smtp.to("zoe@example.com")[-1]["Subject"].startswith("Overdue"))
    assert len(secure_smtp.to("ana@example.com")) == 1
    auditor = open_page(site, "auditor@example.com")
    auditor.goto(admin.url)
    for label, count in {"Required": "3", "Acknowledged": "1", "Overdue": "2"}.items():
        expect(figure(auditor, label)).to_have_text(count)
    expect(auditor.get_by_role("button", name="Remind now")).to_have_count(0)

    def export(link, name):
        with auditor.expect_download() as download:
            auditor.get_by_role("link", name=link).click()
        download.value.save_as(tmp_path / name)
        return tmp_path / name

    signed = export("Signed JSON", "evidence.json")
    figure(auditor, "Overdue").click()
    rows = list(csv.DictReader(export("Export CSV", "overdue.csv").read_text("utf-8-sig").splitlines()))
    assert sorted((row["name"], row["status"]) for row in rows) == [("'=Zoë", "overdue"), ("Jörg Müller", "overdue")]
    assert rows[0]["text_sha256"] == hashlib.sha256(POLICY.encode()).hexdigest()

    key = site.visitor().get("/compliance/public-key").text.strip()
    assert tidings({}, "verify", signed, "--public-key", key).returncode == 0
    signed.write_text(signed.read_text().replace('"overdue"', '"acknowledged"', 1))
    assert tidings({}, "verify", signed, "--public-key", key).returncode != 0

    admin.goto("/w/acme/audit")
    expect(admin.locator("main")).to_contain_text("auditor@example.com")
