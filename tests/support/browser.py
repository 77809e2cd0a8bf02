"""Chromium, failing any test in which a page logs an error, breaks its CSP or lacks a static file."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def open_page(chromium):
    """`open_page(site, email)` is a new browser, signed in as that person. Other options go to its context."""
    contexts, errors = [], []

    def note(message):
        # The browser also logs every 4xx page, which some tests ask for.
        source = message.location["url"]
        if message.type == "error" and ("Failed to load resource" not in message.text or "/static/" in source):
            errors.append(f"{source or message.page.url}: {message.text}")

    def open_(site, email=None, **options):
        contexts.append(chromium.new_context(base_url=site.url, **options))
        page = contexts[-1].new_page()
        page.on("console", note)
        page.on("pageerror", lambda error: errors.append(str(error)))
        if email:
            page.goto(site.sign_in_link(email))
            page.get_by_role("button", name="Sign in").click()
            page.wait_for_url(lambda url: "/sign-in" not in url)
        return page

    open_.errors = errors
    yield open_
    for context in contexts:
        context.close()
    assert errors == []
