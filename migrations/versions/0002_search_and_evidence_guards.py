"""What each database does its own way: the search index, and refusing changes to evidence."""

from alembic import op

revision = "0002"
down_revision = "0001"

EVIDENCE = ("revision", "acknowledgment", "audit_event")


def upgrade() -> None:
    for statement in _sqlite() if op.get_bind().dialect.name == "sqlite" else _postgresql():
        op.execute(statement)


def _sqlite() -> list[str]:
    return [
        """CREATE VIRTUAL TABLE passage_search USING fts5(
            title_terms, text_terms, content='passage', content_rowid='id', tokenize='porter ascii')""",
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
        """ALTER TABLE passage ADD COLUMN search tsvector GENERATED ALWAYS AS (
            setweight(to_tsvector('english', title_terms), 'A') || to_tsvector('english', text_terms)) STORED""",
        "CREATE INDEX passage_search ON passage USING gin (search)",
        """CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            RAISE EXCEPTION 'evidence cannot be changed' USING ERRCODE = 'integrity_constraint_violation'; END $$""",
        *(
            f"""CREATE TRIGGER {table}_no_change BEFORE UPDATE OR DELETE ON {table}
                FOR EACH ROW EXECUTE FUNCTION refuse_change()"""
            for table in EVIDENCE
        ),
    ]
