"""Appends that only check the same stream no longer take turns."""

from alembic import op

revision = "0006"
down_revision = "0005"

# The arrays have one element for each event, or for a head that is only checked, whose envelope is
# null. `heads` is set on an append's first element in each stream: the hash that the stream must
# end with, or empty if it must be new. `control` is the hash that the control stream must end with.
# Returns the appends that were stale and so were not written.
APPEND = """
CREATE OR REPLACE FUNCTION append_events(
    control bytea, latest timestamptz, appends bigint[], heads bytea[], streams uuid[], versions bigint[],
    followed bigint[], envelopes bytea[], bodies bytea[]
) RETURNS bigint[] LANGUAGE plpgsql
-- One plan, made once, that stays right when the tables were empty at the time.
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off
AS $$
DECLARE
    stale bigint[];
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;

    -- The primary key stops two writers of one stream. It does not stop two appends that each only
    -- check a stream which the other writes, so appends that both check and write take turns.
    -- The check below is a new statement, and so sees what was committed during the wait.
    IF array_position(envelopes, NULL) IS NOT NULL THEN
        -- Those that only check a stream share its lock, so sessions that use one known destination
        -- do not wait for each other's commits.
        PERFORM CASE WHEN is_written THEN pg_advisory_xact_lock(1650549611, bucket)  -- "back"
                     ELSE pg_advisory_xact_lock_shared(1650549611, bucket) END
        FROM (
            -- Buckets bound the number of locks. Taking them in order rules out deadlock.
            SELECT uuid_hash(stream) & 2047 AS bucket, bool_or(envelope IS NOT NULL) AS is_written
            FROM unnest(appends, streams, envelopes) AS offered (append, stream, envelope)
            WHERE append IN (
                SELECT append FROM unnest(appends, envelopes) AS kinds (append, envelope)
                GROUP BY append HAVING bool_or(envelope IS NULL) AND bool_or(envelope IS NOT NULL)
            )
            GROUP BY bucket ORDER BY bucket
        ) AS buckets;
    END IF;

    stale := ARRAY(
        SELECT append FROM unnest(appends, heads, streams) AS offered (append, head, stream)
        WHERE head IS NOT NULL AND (
            head <> coalesce((
                SELECT hash FROM events WHERE events.stream = offered.stream
                ORDER BY version DESC LIMIT 1
            ), '')
            OR control <> coalesce((
                SELECT hash FROM events WHERE stream = '00000000-0000-0000-0000-000000000000'
                ORDER BY version DESC LIMIT 1
            ), '')
        )
    );

    WITH fresh AS (
        SELECT * FROM unnest(appends, streams, versions, followed, envelopes, bodies)
            AS offered (append, stream, version, follows, envelope, salted)
        WHERE append <> ALL (stale) AND envelope IS NOT NULL  -- a head may be only checked
    ), new_events AS (
        INSERT INTO events (stream, version, follows, hash, envelope)
        SELECT stream, version, follows, sha256(envelope), envelope FROM fresh
        ORDER BY stream, version  -- writers that share streams wait in one order and cannot deadlock
        RETURNING stream, version
    ), new_contents AS (
        INSERT INTO contents (stream, version, salted)
        SELECT stream, version, salted FROM fresh WHERE salted IS NOT NULL
    )
    -- Written even when empty: only a commit that wrote something waits for the standby.
    INSERT INTO unplaced (at, streams, versions)
    -- One server's wrong clock must not push every later position into the future.
    SELECT least(latest, now() + interval '1 second'),
           coalesce(array_agg(stream), '{}'), coalesce(array_agg(version), '{}')
    FROM new_events;

    RETURN stale;
END $$;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(APPEND)
