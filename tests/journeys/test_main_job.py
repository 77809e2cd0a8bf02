"""A broadcast written in the browser arrives in a subscriber's AI tool."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.pages import figure
from tests.support.site import mcp_client, run


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_broadcast_arrives_after_the_answer_and_the_senders_page_shows_it(start_site, open_page, mode):
    site = start_site(run_jobs=True)
    site.workspace("coach", kind="expert", name="Acme Coaching")
    site.member("coach", "maya@example.com", role="admin").ok(
        "/workspaces/coach/articles", title="One-to-ones", body="Hold a one-to-one meeting every week."
    )

    subscriber = open_page(site, "sam@example.com")
    subscriber.goto("/s/coach")
    subscriber.get_by_role("button", name="Subscribe").click()
    subscriber.get_by_role("button", name="Create key").click()
    config = json.loads(subscriber.locator("#config").inner_text())["mcpServers"]["tidings"]

    sender = open_page(site, "maya@example.com")
    sender.goto("/w/coach/broadcasts")
    sender.get_by_role("link", name="New broadcast").click()
    sender.get_by_label("Message").fill('Office hours move to "Thursday".')
    expect(sender.locator(".tool-message")).to_contain_text('Office hours move to \\"Thursday\\".')
    expect(sender.locator("#preview")).to_contain_text("468 left")
    previewed = sender.locator(".tool-message").inner_text()
    sender.get_by_role("button", name="Publish").click()
    expect(figure(sender, "Audience")).to_have_text("2")
    expect(figure(sender, "Reached")).to_have_text("0")
    sender.evaluate("window.neverReloaded = true")

    async def ask():
        key = config["headers"]["Authorization"].removeprefix("Bearer ")
        async with mcp_client(config["url"], key, mode) as client:
            return await client.call_tool("search_knowledge", {"query": "How often should I hold meetings?"})

    answer, message = (block.text for block in run(ask()).content)
    assert "every week" in answer
    assert message == previewed.replace("k3f9a2xq", sender.url.rpartition("/")[2])

    expect(figure(sender, "Reached")).to_have_text("1")
    expect(sender.get_by_role("img", name="People reached over time")).to_be_visible()
    assert sender.evaluate("window.neverReloaded")

    subscriber.goto("/inbox")
    subscriber.get_by_text("Reply", exact=True).click()
    subscriber.get_by_label("Your reply").fill("<b>Thursday</b> suits me")
    subscriber.get_by_role("button", name="Send reply").click()
    expect(sender.get_by_text("<b>Thursday</b> suits me")).to_be_visible()
