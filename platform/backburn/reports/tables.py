"""The read side's tables."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from backburn.log.schema import StreamId, Time, event_key, key, metadata, partial_index, required

COUNTED_BY = ("agent", "tool", "kind", "verdict", "objectors", "error", "ungoverned")
IN_SHADOW = " (shadow)"
"""Follows the name, among a decision's `objectors`, of a policy that was not enforced."""
COUNT_SPANS = (86400, 3600, 60)
NOTABLE = "verdict <> 'allow' OR ungoverned OR objectors <> '{}'"

sessions = sa.Table(
    "sessions",
    metadata,
    key("stream", StreamId),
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
    partial_index("sessions_erased", "erased_position", where="erased_position IS NOT NULL"),
)

decisions = sa.Table(
    "decisions",
    metadata,
    key("position", sa.BigInteger, autoincrement=False),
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
    partial_index("decisions_prompts", "stream", "position", where="kind = 'prompt'"),
    sa.Index("decisions_by_agent", "agent", "position"),
    sa.Index("decisions_by_tool", "tool", "position"),
    partial_index("decisions_by_user", "user", "position", where='"user" IS NOT NULL'),
    partial_index("decisions_notable", "position", where=NOTABLE),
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
    partial_index("approvals_unsettled", "expires_at", where="unsettled"),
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
    key("span", sa.Integer),
    key("at", Time),
    *[key(name, decisions.c[name].type) for name in COUNTED_BY],
    required("count", sa.BigInteger),
)

policy_counts = sa.Table(
    "policy_counts",
    metadata,
    key("day", sa.Date),
    key("policy", sa.Text),
    key("outcome", sa.Text),
    required("count", sa.BigInteger),
)

# Each destination as it was last remembered. It stays when it ends, and goes when it is erased.
destinations = sa.Table(
    "destinations",
    metadata,
    key("stream", StreamId),
    required("version", sa.BigInteger),
    required("position", sa.BigInteger),
    required("at", Time),
    required("kind", sa.Text),
    required("place", sa.Text),
    required("scope", sa.Text),
    # For whom it is known: see `audiences_of`.
    required("audience", StreamId),
    required("agent", sa.Text),
    sa.Column("user", sa.Text),
    required("session", StreamId),
    required("giver", sa.Text),
    required("control", sa.BigInteger),
    # Any approver could have answered its card, and so may see its name.
    required("is_for_any_approver", sa.Boolean),
    required("expires_at", Time),
    required("uses", sa.BigInteger),
    sa.Column("used_at", Time),
    sa.Column("forgotten_at", Time),
    sa.Column("forgotten_by", sa.Text),
    # These three come from content. The last two are ids of spellings in `likenesses`.
    sa.Column("name", sa.Text),
    sa.Column("spelling", sa.BigInteger),
    sa.Column("domain", sa.BigInteger),
    sa.Index("destinations_recent", "position"),
    sa.Index("destinations_by_place", "place"),
    partial_index("destinations_by_spelling", "spelling", where="spelling IS NOT NULL"),
    partial_index("destinations_by_domain", "domain", "audience", where="domain IS NOT NULL"),
)

# The keys under which a look-alike finds a spelling. They come from content.
likenesses = sa.Table(
    "likenesses",
    metadata,
    key("key", sa.BigInteger),
    key("spelling", sa.BigInteger),
    sa.Index("likenesses_by_spelling", "spelling"),
)

# How often calls were allowed to go to a place, and people refused that, by its keyed digest.
place_counts = sa.Table(
    "place_counts",
    metadata,
    key("place", sa.Text),
    required("allowed", sa.BigInteger),
    sa.Column("allowed_at", Time),
    required("refused", sa.BigInteger),
    sa.Column("refused_at", Time),
)

READ_MODELS = [
    policy_counts,
    sessions,
    decisions,
    approvals,
    grants,
    decision_counts,
    destinations,
    likenesses,
    place_counts,
]

# Disposable: losing these costs a repeated notification.
deliveries = sa.Table(
    "deliveries",
    metadata,
    *event_key(),
    key("target", sa.Text),
    required("attempts", sa.Integer),
    sa.Column("due_at", Time),
    required("expires_at", Time),
)
