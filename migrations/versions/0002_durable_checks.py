"""Appends that stay exact through a failover, and snapshots that are quick to load."""

from alembic import op

revision = "0002"
down_revision = "0001"

# The arrays have one element for each event. `heads` is set on an append's first event in each
# stream: the hash that the stream must end with, or empty if it must be new. Returns the appends
# that were stale and so were not written. Two racing writers can both pass that check; the primary
# key then stops one. `control` is the hash that the control stream must end with: after a failover,
# another event can have the same version.
APPEND = """
DROP FUNCTION append_events;
CREATE FUNCTION append_events(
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
    # Unpacking a large one would take longer than all the rest of a first decision.
    op.execute("ALTER TABLE snapshots ALTER state SET STORAGE EXTERNAL")
