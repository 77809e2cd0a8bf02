import html
import re


def words(reply):
    """A page's text on one line."""
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", reply.text)).split())
