"""Follows the links to every kind of page as each role, with the demo's data and with none.

Set TOUR_SHOTS to a folder to keep a screenshot of each.
"""

import os
import re
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.databases import sqlite_only
from webapp.app import build
from webapp.demo import history
from webapp.demo.people import PERSONAS
from webapp.infra.settings import Settings

pytestmark = sqlite_only
AXE = (files("axe_playwright_python") / "axe.min.js").read_text()
SERIOUS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter(found => ["serious", "critical"].includes(found.impact))
    .map(found => `${found.id} at ${found.nodes[0].target}`)"""
# Colour decides contrast and width decides structure, so two of the four pairs show axe each of them.
LOOKS = ((1280, "light"), (375, "dark"))
OTHER_LOOKS = ((1280, "dark"), (375, "light"))
NOT_PAGES = re.compile(r"\.(csv|json)$|^/(l|static|api|mcp)/|/public-key$|/download$")


class Tour:
    def __init__(self, site, open_page, name):
        self.site, self.open_page, self.name = site, open_page, name
        templates = sorted((route.path_format for route in build(site.db).routes), key=lambda path: path.count("{"))
        self.kinds = [(re.compile(re.sub(r"\{\w+\}", "[^/]+", path)), path) for path in templates]
        self.audited, self.faults = set(), []

    def kind_of(self, path):
        return next((kind for pattern, kind in self.kinds if pattern.fullmatch(path)), path)

    def walk(self, email, *starts):
        page, waiting, seen = self.open_page(self.site, email), list(starts), set()
        while waiting:
            url = waiting.pop(0)
            kind = self.kind_of(urlsplit(url).path)
            if kind in seen or NOT_PAGES.search(urlsplit(url).path):
                continue
            seen.add(kind)
            status = page.goto(url).status
            if status >= 400 and url != "/nowhere":
                self.faults.append(f"{email} was offered {url}, which answers {status}")
            waiting += page.eval_on_selector_all("a[href^='/']", "links => links.map(a => a.getAttribute('href'))")
            self.inspect(page, kind, email)
        page.close()
        return seen

    def inspect(self, page, kind, email):
        is_new, shots = kind not in self.audited, os.environ.get("TOUR_SHOTS")
        self.audited.add(kind)
        if is_new:
            page.evaluate(AXE)
        for width, scheme in LOOKS + (OTHER_LOOKS if shots and is_new else ()):
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            found = page.evaluate(SERIOUS) if is_new and (width, scheme) in LOOKS else []
            if page.evaluate("document.documentElement.scrollWidth") > width:
                found.append("scrolls sideways")
            self.faults += [f"{page.url} as {email}, {width} px {scheme}: {fault}" for fault in found]
            if shots and is_new:
                name = "-".join([self.name, *re.findall(r"\w+", kind), str(width), scheme])
                page.screenshot(path=Path(shots) / f"{name}.png", full_page=True)


@pytest.mark.parametrize("roles", [("admin", "auditor", "author"), ("expert", "subscriber", "operator")])
def test_every_page_with_the_demos_data(start_site, open_page, storage, roles):
    history.make(Settings(**storage))
    tour = Tour(start_site(), open_page, roles[0])
    for role in roles:
        assert {"/inbox", "/connect"} <= tour.walk(PERSONAS[role].email, "/")
    assert tour.faults == []
    assert len(tour.audited) > 20


def test_every_page_with_no_data(site, open_page):
    site.member(site.workspace(name="W" * 80), "admin@example.com", "admin")
    site.workspace("coach", "expert")
    tour = Tour(site, open_page, "empty")
    tour.walk(None, "/sign-in", "/s/coach", "/nowhere", "/compliance/verify")
    tour.walk("admin@example.com", "/")
    tour.walk("newcomer@example.com", "/")
    assert tour.faults == []
    assert len(tour.audited) > 20
