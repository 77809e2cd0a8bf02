"""Finds the passages that best answer a question. Most tool calls run it."""

from collections import Counter
from typing import NamedTuple

from sqlalchemy import Integer, TextClause, bindparam, select, text

from webapp.accounts.access import Actor
from webapp.accounts.models import MemberStatus, Scope, members, workspaces
from webapp.infra.db import Tx
from webapp.infra.prepared import Prepared
from webapp.infra.tables import constant
from webapp.knowledge import scores
from webapp.knowledge.models import articles, passages, stamps
from webapp.knowledge.terms import question_terms

MAX_HITS = 5
PER_ARTICLE = 2
_PLACES = [f"place_{number}" for number in range(MAX_HITS)]

_LIBRARIES = Prepared(
    select(stamps.c.workspace_id, stamps.c.value, workspaces.c.name)
    .select_from(members)
    .join(stamps, stamps.c.workspace_id == members.c.workspace_id)
    .join(workspaces, workspaces.c.id == members.c.workspace_id)
    .where(members.c.person_id == bindparam("person_id"), members.c.status == constant(MemberStatus.JOINED))
)
_PASSAGES = Prepared(
    select(*passages.c["id", "workspace_id", "article_id", "heading", "text"], articles.c.title)
    .join(articles)
    .where(passages.c.id.in_([bindparam(place, type_=Integer) for place in _PLACES]))
)


class Hit(NamedTuple):
    article_id: str
    title: str
    workspace_name: str
    heading: str
    text: str


def search(tx: Tx, actor: Actor, question: str, workspace_id: int | None = None) -> list[Hit]:
    """Searches the workspaces that the person has joined, or one of them. The operator gets no more than that."""
    actor.need(Scope.READ)
    terms, only = question_terms(question), actor.workspace_id or workspace_id
    libraries = [row for row in _LIBRARIES.rows(tx, person_id=actor.person_id) if only in (None, row.workspace_id)]
    best = _best([scores.of_term(tx, row.workspace_id, row.value, term) for row in libraries for term in terms])
    if not best:
        return []
    names = {row.workspace_id: row.name for row in libraries}
    rows = _PASSAGES.rows(tx, **dict.fromkeys(_PLACES) | dict(zip(_PLACES, best, strict=False)))
    # An article may have been edited in between, and its passage's id given to another workspace.
    readable = sorted((row for row in rows if row.workspace_id in names), key=lambda row: best.index(row.id))
    return [Hit(row.article_id, row.title, names[row.workspace_id], row.heading, row.text) for row in readable]


def _best(by_term: list[scores.Scores]) -> list[int]:
    """The passages with the highest sums, a few from any one article."""
    total: dict[int, float] = {}
    article_of: dict[int, str] = {}
    for term in by_term:
        article_of.update(zip(term.passage_ids, term.article_ids, strict=True))
        for passage_id, score in zip(term.passage_ids, term.scores, strict=True):
            total[passage_id] = total.get(passage_id, 0) + score
    best: list[int] = []
    taken: Counter[str] = Counter()
    for passage_id in sorted(total, key=total.__getitem__, reverse=True):
        taken[article_of[passage_id]] += 1
        if taken[article_of[passage_id]] <= PER_ARTICLE:
            best.append(passage_id)
        if len(best) == MAX_HITS:
            break
    return best


def articles_with(tx: Tx, words: str) -> TextClause:
    """A condition on articles: one passage holds every word, the last of them perhaps only begun."""
    terms = question_terms(words)
    if not terms:
        return text("1 = 0")
    if tx.db.is_sqlite:
        matching = "id IN (SELECT rowid FROM passage_search WHERE passage_search MATCH :terms)"
        every_term = " AND ".join(f'"{term}"' for term in terms) + "*"
    else:
        matching = "search @@ to_tsquery('passage_words', :terms)"
        every_term = " & ".join(f"'{term}'" for term in terms) + ":*"
    return text(f"article.id IN (SELECT article_id FROM passage WHERE {matching})").bindparams(terms=every_term)
