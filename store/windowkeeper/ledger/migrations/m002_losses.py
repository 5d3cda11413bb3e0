"""Store format 2, continued: what a loss took, and which losses no longer stand."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite_utils import Database

SCHEMA = [
    "ALTER TABLE losses ADD COLUMN tokens_before INTEGER",
    "ALTER TABLE losses ADD COLUMN tokens_after INTEGER",
    # A later cut, or a rewind, can bring a lost result back.
    """CREATE VIEW whole_in_window AS
        SELECT c.id AS conversation_id, p.number AS part
        FROM conversations c JOIN windows w ON w.id = c.window_id
            CROSS JOIN json_each(w.layout, '$.pieces') run
            CROSS JOIN parts p ON p.conversation_id = c.id AND p.number
                BETWEEN json_extract(run.value, '$[0]') AND json_extract(run.value, '$[1]')
        WHERE p.number NOT IN (SELECT value FROM json_each(w.layout, '$.edited'))""",
    "DROP VIEW lost_results",
    """CREATE VIEW lost_results AS
        SELECT r.conversation, r.id AS record, r.created_at, r.iteration,
            l.tool, l.call, l.arguments, l.how, l.tokens, l.tokens_before, l.tokens_after
        FROM losses l JOIN window_records r ON r.id = l.record_id
            LEFT JOIN whole_in_window back USING (conversation_id, part)
        WHERE l.id IN (SELECT max(id) FROM losses GROUP BY conversation_id, part)
            AND back.part IS NULL""",
]


def add_to_losses(db: Database) -> None:
    for statement in SCHEMA:
        db.execute(statement)
