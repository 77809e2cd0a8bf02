import html
import re


def words(reply):
    """A page's text on one line."""
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", reply.text)).split())


def figure(page, label):
    return page.locator(".stat", has=page.get_by_text(label, exact=True)).locator(".stat-value")
