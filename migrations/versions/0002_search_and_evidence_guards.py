"""What each database does its own way: the search index, and refusing changes to evidence."""

from alembic import op

revision = "0002"
down_revision = "0001"

EVIDENCE = ("revision", "acknowledgment", "exemption", "audit_event")


def upgrade() -> None:
    for statement in _sqlite() if op.get_bind().dialect.name == "sqlite" else _postgresql():
        op.execute(statement)


def _sqlite() -> list[str]:
    return [
        """CREATE VIRTUAL TABLE passage_search USING fts5(
            title_terms, text_terms, content='passage', content_rowid='id', tokenize='porter ascii')""",
        # A word is looked up in each segment of the index, so they are merged eagerly.
        "INSERT INTO passage_search (passage_search, rank) VALUES ('crisismerge', 2)",
        # Ranking asks whose passage each match is, and must not read its text for that.
        "CREATE INDEX passage_search_owner ON passage (id, workspace_id, article_id)",
        """CREATE TRIGGER passage_added AFTER INSERT ON passage BEGIN
            INSERT INTO passage_search (rowid, title_terms, text_terms)
            VALUES (new.id, new.title_terms, new.text_terms); END""",
        """CREATE TRIGGER passage_removed AFTER DELETE ON passage BEGIN
            INSERT INTO passage_search (passage_search, rowid, title_terms, text_terms)
            VALUES ('delete', old.id, old.title_terms, old.text_terms); END""",
        *(
            f"""CREATE TRIGGER {table}_no_{change.lower()} BEFORE {change} ON {table} BEGIN
                SELECT RAISE(ABORT, 'evidence cannot be changed'); END"""
            for table in EVIDENCE
            for change in ("UPDATE", "DELETE")
        ),
    ]


def _postgresql() -> list[str]:
    return [
        # English stemming without its stop words: which words count is decided once, for both databases.
        "CREATE TEXT SEARCH DICTIONARY passage_stems (TEMPLATE = snowball, LANGUAGE = english)",
        "CREATE TEXT SEARCH CONFIGURATION passage_words (COPY = english)",
        "ALTER TEXT SEARCH CONFIGURATION passage_words ALTER MAPPING REPLACE english_stem WITH passage_stems",
        """ALTER TABLE passage ADD COLUMN search tsvector GENERATED ALWAYS AS (
            setweight(to_tsvector('passage_words', title_terms), 'A')
            || to_tsvector('passage_words', text_terms)) STORED""",
        # With a list of pending entries, every search would read through all that was written since the last vacuum.
        "CREATE INDEX passage_search ON passage USING gin (search) WITH (fastupdate = off)",
        """CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            RAISE EXCEPTION 'evidence cannot be changed' USING ERRCODE = 'integrity_constraint_violation'; END $$""",
        *(
            f"""CREATE TRIGGER {table}_no_change BEFORE UPDATE OR DELETE ON {table}
                FOR EACH ROW EXECUTE FUNCTION refuse_change()"""
            for table in EVIDENCE
        ),
    ]
