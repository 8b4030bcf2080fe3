"""The tables. The triggers that guard them and the append function are in the migrations."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

REVISION = "0004"
COUNTED_BY = ("agent", "tool", "kind", "verdict", "objectors", "error", "ungoverned")
IN_SHADOW = " (shadow)"
"""Follows the name, among a decision's `objectors`, of a policy that was not enforced."""
COUNT_SPANS = (86400, 3600, 60)


class StreamId(sa.TypeDecorator[str]):
    """32 hex digits in Python, 16 bytes in an index."""

    impl = sa.Uuid(as_uuid=False)
    cache_ok = True

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("-", "")


metadata = sa.MetaData()
Time = sa.DateTime(timezone=True)


def _required(name: str, type: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, type, nullable=False, **options)


def _event_key() -> list[sa.Column[Any]]:
    return [
        sa.Column("stream", StreamId, primary_key=True),
        sa.Column("version", sa.BigInteger, primary_key=True),
    ]


# The log

events = sa.Table(
    "events",
    metadata,
    *_event_key(),
    sa.Column("follows", sa.BigInteger),
    _required("hash", sa.LargeBinary),
    _required("envelope", sa.LargeBinary),
    sa.Index(
        "events_follows", "stream", "follows", postgresql_where=sa.text("follows IS NOT NULL")
    ),
)

contents = sa.Table("contents", metadata, *_event_key(), _required("salted", sa.LargeBinary))

# Each commit leaves one row here, and the follower deletes it as it hands out positions. So the
# follower misses nothing, whatever order commits become visible in.
unplaced = sa.Table(
    "unplaced",
    metadata,
    sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
    _required("at", Time),
    _required("streams", ARRAY(sa.Uuid)),
    _required("versions", ARRAY(sa.BigInteger)),
)

positions = sa.Table(
    "positions",
    metadata,
    sa.Column("position", sa.BigInteger, primary_key=True, autoincrement=False),
    _required("at", Time),
    _required("stream", StreamId),
    _required("version", sa.BigInteger),
    _required("leaf", sa.LargeBinary),
)

# The Merkle tree's perfect subtrees of 256 leaves or more. Smaller ones are hashed when needed.
tree_nodes = sa.Table(
    "tree_nodes",
    metadata,
    sa.Column("height", sa.Integer, primary_key=True),
    sa.Column("index", sa.BigInteger, primary_key=True),
    _required("hash", sa.LargeBinary),
)

checkpoints = sa.Table(
    "checkpoints",
    metadata,
    sa.Column("size", sa.BigInteger, primary_key=True),
    sa.Column("origin", sa.Text, primary_key=True),
    _required("note", sa.Text),
)

# Read models

progress = sa.Table(
    "progress",
    metadata,
    sa.Column("reader", sa.Text, primary_key=True),
    _required("next_position", sa.BigInteger),
)

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("stream", StreamId, primary_key=True),
    _required("name", sa.Text),
    _required("agent", sa.Text),
    sa.Column("user", sa.Text),
    _required("opened_at", Time),
    _required("last_at", Time),
    _required("last_position", sa.BigInteger),
    _required("members", sa.Integer),
    _required("decisions", sa.BigInteger),
    _required("denials", sa.BigInteger),
    _required("errors", sa.BigInteger),
    _required("pending", sa.Integer),
    sa.Column("risk", sa.BigInteger),
    sa.Column("threshold", sa.BigInteger),
    _required("tools", ARRAY(sa.Text)),
    _required("stopped", sa.Boolean),
    sa.Column("erased_position", sa.BigInteger),
    sa.Index("sessions_recent", "last_position"),
    sa.Index(
        "sessions_erased",
        "erased_position",
        postgresql_where=sa.text("erased_position IS NOT NULL"),
    ),
)

decisions = sa.Table(
    "decisions",
    metadata,
    sa.Column("position", sa.BigInteger, primary_key=True, autoincrement=False),
    _required("at", Time),
    _required("stream", StreamId),
    _required("version", sa.BigInteger),
    _required("agent", sa.Text),
    sa.Column("user", sa.Text),
    _required("kind", sa.Text),
    _required("tool", sa.Text),
    _required("verdict", sa.Text),
    _required("objectors", ARRAY(sa.Text)),
    _required("error", sa.Boolean),
    _required("ungoverned", sa.Boolean),
    sa.Column("risk", sa.BigInteger),
    sa.Column("threshold", sa.BigInteger),
    sa.Index("decisions_by_stream", "stream", "position"),
    sa.Index(
        "decisions_prompts", "stream", "position", postgresql_where=sa.text("kind = 'prompt'")
    ),
    sa.Index("decisions_by_agent", "agent", "position"),
    sa.Index("decisions_by_tool", "tool", "position"),
    sa.Index(
        "decisions_by_user", "user", "position", postgresql_where=sa.text('"user" IS NOT NULL')
    ),
    sa.Index(
        "decisions_notable",
        "position",
        postgresql_where=sa.text("verdict <> 'allow' OR ungoverned OR objectors <> '{}'"),
    ),
)

approvals = sa.Table(
    "approvals",
    metadata,
    *_event_key(),
    _required("position", sa.BigInteger),
    _required("expires_at", Time),
    _required("status", sa.Text),
    # Pending, or approved and not yet collected.
    _required("unsettled", sa.Boolean, server_default="false"),
    sa.Index("approvals_unsettled", "expires_at", postgresql_where=sa.text("unsettled")),
    sa.Index("approvals_recent", "position"),
    sa.Index("approvals_by_status", "status", "position"),
)

grants = sa.Table(
    "grants",
    metadata,
    *_event_key(),
    _required("position", sa.BigInteger),
    _required("expires_at", Time),
    sa.Index("grants_by_expiry", "expires_at"),
)

# Decisions counted by the minute, the hour and the day. `span` is in seconds.
decision_counts = sa.Table(
    "decision_counts",
    metadata,
    sa.Column("span", sa.Integer, primary_key=True),
    sa.Column("at", Time, primary_key=True),
    *[sa.Column(name, decisions.c[name].type, primary_key=True) for name in COUNTED_BY],
    _required("count", sa.BigInteger),
)

policy_counts = sa.Table(
    "policy_counts",
    metadata,
    sa.Column("day", sa.Date, primary_key=True),
    sa.Column("policy", sa.Text, primary_key=True),
    sa.Column("outcome", sa.Text, primary_key=True),
    _required("count", sa.BigInteger),
)

READ_MODELS = [policy_counts, sessions, decisions, approvals, grants, decision_counts]

# Disposable: losing these costs time, a sign-in or a repeated notification

snapshots = sa.Table(
    "snapshots",
    metadata,
    sa.Column("stream", StreamId, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("version", sa.BigInteger, primary_key=True),
    _required("seal", sa.Text),
    _required("state", sa.LargeBinary),
)

sign_ins = sa.Table(
    "sign_ins",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    _required("expires_at", Time),
)

sign_in_attempts = sa.Table(
    "sign_in_attempts",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    _required("count", sa.Integer),
    _required("expires_at", Time),
)

deliveries = sa.Table(
    "deliveries",
    metadata,
    *_event_key(),
    sa.Column("target", sa.Text, primary_key=True),
    _required("attempts", sa.Integer),
    sa.Column("due_at", Time),
    _required("expires_at", Time),
)
