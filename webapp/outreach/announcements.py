"""Announcing an article with a broadcast that `read_article` opens."""

from tidings.broadcast_type import BroadcastType
from webapp.accounts.access import Actor, Can, workspace_for
from webapp.broadcasts import publishing
from webapp.broadcasts.models import DELIVERABLE, Broadcast, Origin, State, broadcasts
from webapp.infra.db import Tx
from webapp.knowledge import articles
from webapp.knowledge.models import Article


def text_for(article: Article) -> str:
    return f"New article: {article.title}"


def latest(tx: Tx, article: Article) -> Broadcast | None:
    """Its last announcement that was neither cancelled nor recalled."""
    found = tx.find_all(
        Broadcast,
        broadcasts.c.state.in_([State.SCHEDULED, *DELIVERABLE]),
        workspace_id=article.workspace_id,
        origin=Origin.PUBLISHED,
        article_id=article.id,
        order_by=broadcasts.c.expires_at.desc(),
    )
    return next(iter(found), None)


def announce(tx: Tx, actor: Actor, slug: str, article_id: str) -> tuple[Broadcast, bool]:
    """The announcement, and whether it is new. Until one has expired, asking again sends nothing."""
    tx.lock(workspace_for(tx, actor, Can.SEND, slug))
    article = articles.get(tx, actor, slug, article_id, Can.SEND)
    if (earlier := latest(tx, article)) and earlier.expires_at > tx.now:
        return earlier, False
    new = publishing.NewBroadcast.parse(
        {"type": BroadcastType.CONTENT, "body": text_for(article), "article_id": article.id}
    )
    return publishing.publish(tx, actor, slug, new), True
