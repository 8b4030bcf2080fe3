"""The read side's tables."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from backburn.log.schema import StreamId, Time, event_key, metadata, required

COUNTED_BY = ("agent", "tool", "kind", "verdict", "objectors", "error", "ungoverned")
IN_SHADOW = " (shadow)"
"""Follows the name, among a decision's `objectors`, of a policy that was not enforced."""
COUNT_SPANS = (86400, 3600, 60)

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("stream", StreamId, primary_key=True),
    required("name", sa.Text),
    required("agent", sa.Text),
    sa.Column("user", sa.Text),
    required("opened_at", Time),
    required("last_at", Time),
    required("last_position", sa.BigInteger),
    required("members", sa.Integer),
    required("decisions", sa.BigInteger),
    required("denials", sa.BigInteger),
    required("errors", sa.BigInteger),
    required("pending", sa.Integer),
    sa.Column("risk", sa.BigInteger),
    sa.Column("threshold", sa.BigInteger),
    required("tools", ARRAY(sa.Text)),
    required("stopped", sa.Boolean),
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
    required("at", Time),
    required("stream", StreamId),
    required("version", sa.BigInteger),
    required("agent", sa.Text),
    sa.Column("user", sa.Text),
    required("kind", sa.Text),
    required("tool", sa.Text),
    required("verdict", sa.Text),
    required("objectors", ARRAY(sa.Text)),
    required("error", sa.Boolean),
    required("ungoverned", sa.Boolean),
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
    *event_key(),
    required("position", sa.BigInteger),
    required("expires_at", Time),
    required("status", sa.Text),
    # Pending, or approved and not yet collected.
    required("unsettled", sa.Boolean, server_default="false"),
    sa.Index("approvals_unsettled", "expires_at", postgresql_where=sa.text("unsettled")),
    sa.Index("approvals_recent", "position"),
    sa.Index("approvals_by_status", "status", "position"),
)

grants = sa.Table(
    "grants",
    metadata,
    *event_key(),
    required("position", sa.BigInteger),
    required("expires_at", Time),
    sa.Index("grants_by_expiry", "expires_at"),
)

# Decisions counted by the minute, the hour and the day. `span` is in seconds.
decision_counts = sa.Table(
    "decision_counts",
    metadata,
    sa.Column("span", sa.Integer, primary_key=True),
    sa.Column("at", Time, primary_key=True),
    *[sa.Column(name, decisions.c[name].type, primary_key=True) for name in COUNTED_BY],
    required("count", sa.BigInteger),
)

policy_counts = sa.Table(
    "policy_counts",
    metadata,
    sa.Column("day", sa.Date, primary_key=True),
    sa.Column("policy", sa.Text, primary_key=True),
    sa.Column("outcome", sa.Text, primary_key=True),
    required("count", sa.BigInteger),
)

READ_MODELS = [policy_counts, sessions, decisions, approvals, grants, decision_counts]

# Disposable: losing these costs a repeated notification.
deliveries = sa.Table(
    "deliveries",
    metadata,
    *event_key(),
    sa.Column("target", sa.Text, primary_key=True),
    required("attempts", sa.Integer),
    sa.Column("due_at", Time),
    required("expires_at", Time),
)
