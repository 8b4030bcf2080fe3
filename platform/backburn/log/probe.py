"""Finding out why a statement has not answered, and ending a frozen peer that is in its way."""

from typing import Any, Literal

import psycopg

from backburn.log.locks import OURS, Lock

Status = Literal["silent", "blocked", "working"]

# Postgres's own timeouts would miss a peer that froze in the middle of sending or receiving.
# Only the holder of one of Backburn's own locks is ended, and not a migration or a restore.
_END_FROZEN_HOLDERS = f"""
    WITH ours AS MATERIALIZED (
        SELECT * FROM pg_stat_activity WHERE usename = current_user AND datname = current_database()
    ), frozen AS MATERIALIZED (
        SELECT pid FROM ours
        WHERE wait_event_type = 'Client' AND pid IN (
                SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted
                    AND classid = {OURS} AND (classid::bigint << 32) + objid::bigint <> {Lock.MIGRATE}
            )
            AND xact_start < now() - interval '3 s' AND state_change < now() - interval '2 s'
            AND pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM ours WHERE wait_event_type = 'Lock')
    )
    SELECT pg_terminate_backend(pid) FROM frozen
"""
# A pooler hides which backend is ours, so there any lasting statement of this role is taken for it.
# Another role's activity is hidden too, but one that holds an advisory lock has its own deadlines.
_IS_WORKING = """
    SELECT CASE
        WHEN wait_event_type = 'Lock' THEN %(waits_for_others)s AND EXISTS (
            SELECT FROM pg_stat_activity holder
            WHERE holder.pid = ANY(pg_blocking_pids(ours.pid)) AND coalesce(
                holder.state = 'active' AND coalesce(holder.wait_event_type, '') NOT IN ('Client', 'Lock'),
                ours.wait_event = 'advisory'
            )
        )
        WHEN wait_event = 'SyncRep' THEN %(waits_for_others)s AND EXISTS (SELECT FROM pg_stat_replication)
        ELSE true
    END
    FROM pg_stat_activity ours
    WHERE usename = current_user AND datname = current_database() AND backend_type = 'client backend'
        AND state IN ('active', 'disabled') AND wait_event_type IS DISTINCT FROM 'Client'
        AND CASE WHEN pg_backend_pid() = %(own_pid)s THEN pid = %(pid)s
                 ELSE query_start < now() - interval '0.5 s' END
"""


def probe(connection: psycopg.Connection[Any], pid: int, *, waits_for_others: bool) -> Status:
    """With `waits_for_others`, waiting for a busy lock holder or for a standby counts as work."""
    connection.execute(_END_FROZEN_HOLDERS)
    found = connection.execute(
        _IS_WORKING,
        {"pid": pid, "own_pid": connection.info.backend_pid, "waits_for_others": waits_for_others},
    ).fetchall()
    if not found:
        return "silent"
    return "working" if any(is_working for (is_working,) in found) else "blocked"
