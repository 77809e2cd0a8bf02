"""Finds the passages that best answer a question, in one statement: most tool calls run it."""

from typing import NamedTuple

from sqlalchemy import TextClause, text

from webapp.accounts.access import Actor
from webapp.accounts.models import MemberStatus, Scope
from webapp.infra.db import Tx
from webapp.knowledge.terms import question_terms

MAX_HITS = 5
PER_ARTICLE = 2
_LEADERS = 10


class Hit(NamedTuple):
    article_id: str
    title: str
    workspace_name: str
    heading: str
    text: str


_READABLE = f"""passage.workspace_id IN (
    SELECT workspace_id FROM member WHERE person_id = :person AND status = '{MemberStatus.JOINED}'
    AND workspace_id = coalesce(:workspace, workspace_id))"""


def _best_of(matches: str) -> TextClause:
    """`matches` gives narrow rows, the lowest score the best. Text is read for the winners alone."""
    return text(f"""
        WITH matches AS MATERIALIZED ({matches}),
        leaders AS MATERIALIZED (SELECT * FROM matches ORDER BY score, id LIMIT {_LEADERS}),
        -- Every match is placed only when a few long articles fill the leaders.
        finalists AS (
            SELECT * FROM leaders UNION ALL
            SELECT * FROM (
                SELECT * FROM matches WHERE id NOT IN (SELECT id FROM leaders)
                LIMIT (SELECT CASE WHEN count(DISTINCT article_id) < {MAX_HITS} THEN {2**31} ELSE 0 END FROM leaders)
            ) AS others),
        placed AS (
            SELECT id, score, row_number() OVER (PARTITION BY article_id ORDER BY score, id) AS place FROM finalists),
        winners AS (SELECT id, score FROM placed WHERE place <= {PER_ARTICLE} ORDER BY score, id LIMIT {MAX_HITS})
        SELECT article.id, article.title, workspace.name, passage.heading, passage.text
        FROM winners
        JOIN passage ON passage.id = winners.id
        JOIN article ON article.id = passage.article_id
        JOIN workspace ON workspace.id = passage.workspace_id
        ORDER BY winners.score, winners.id""")


_SQLITE = _best_of(f"""
    SELECT passage.id, passage.article_id, bm25(passage_search, 4.0, 1.0) AS score
    FROM passage_search CROSS JOIN passage INDEXED BY passage_search_owner ON passage.id = passage_search.rowid
    WHERE passage_search MATCH :terms AND {_READABLE}""")
_POSTGRESQL = _best_of(f"""
    SELECT id, article_id, -ts_rank(search, question) AS score
    FROM passage, to_tsquery('passage_words', :terms) AS question
    WHERE search @@ question AND {_READABLE}""")


def search(tx: Tx, actor: Actor, question: str, workspace_id: int | None = None) -> list[Hit]:
    """Searches the workspaces that the person has joined, or one of them. The operator gets no more than that."""
    actor.need(Scope.READ)
    terms = question_terms(question)
    if not terms:
        return []
    if tx.db.is_sqlite:
        statement, any_term = _SQLITE, " OR ".join(f'"{term}"' for term in terms)
    else:
        statement, any_term = _POSTGRESQL, " | ".join(f"'{term}'" for term in terms)
    values = {"terms": any_term, "person": actor.person_id, "workspace": actor.workspace_id or workspace_id}
    return [Hit(*row) for row in tx.run(statement, values).all()]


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
