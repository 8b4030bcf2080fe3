"""The log's tables. The triggers that guard them and the append function are in the migrations."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

REVISION = "0006"
IS_ERASURE = """position('"event":{"type":"session.erased"'::bytea IN envelope) > 0"""
"""A condition on `events`. Inside a JSON string the quotes are escaped, so no agent's text matches."""


class StreamId(sa.TypeDecorator[str]):
    """32 hex digits in Python, 16 bytes in an index."""

    impl = sa.Uuid(as_uuid=False)
    cache_ok = True

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("-", "")


metadata = sa.MetaData()
Time = sa.DateTime(timezone=True)


def required(name: str, type: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, type, nullable=False, **options)


def key(name: str, type: Any, *more: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, type, *more, primary_key=True, **options)


def event_key() -> list[sa.Column[Any]]:
    return [key("stream", StreamId), key("version", sa.BigInteger)]


def partial_index(name: str, *columns: str, where: str) -> sa.Index:
    return sa.Index(name, *columns, postgresql_where=sa.text(where))


events = sa.Table(
    "events",
    metadata,
    *event_key(),
    sa.Column("follows", sa.BigInteger),
    required("hash", sa.LargeBinary),
    required("envelope", sa.LargeBinary),
    partial_index("events_follows", "stream", "follows", where="follows IS NOT NULL"),
)

contents = sa.Table("contents", metadata, *event_key(), required("salted", sa.LargeBinary))

# Each commit leaves one row here, and sequencing deletes it as it hands out positions. So that
# misses nothing, whatever order commits become visible in.
unplaced = sa.Table(
    "unplaced",
    metadata,
    key("id", sa.BigInteger, sa.Identity()),
    required("at", Time),
    required("streams", ARRAY(sa.Uuid)),
    required("versions", ARRAY(sa.BigInteger)),
)

positions = sa.Table(
    "positions",
    metadata,
    key("position", sa.BigInteger, autoincrement=False),
    required("at", Time),
    required("stream", StreamId),
    required("version", sa.BigInteger),
    required("leaf", sa.LargeBinary),
)

# The Merkle tree's perfect subtrees of 256 leaves or more. Smaller ones are hashed when needed.
tree_nodes = sa.Table(
    "tree_nodes",
    metadata,
    key("height", sa.Integer),
    key("index", sa.BigInteger),
    required("hash", sa.LargeBinary),
)

checkpoints = sa.Table(
    "checkpoints",
    metadata,
    key("size", sa.BigInteger),
    key("origin", sa.Text),
    required("note", sa.Text),
)

# Each subscription's cursor.
progress = sa.Table(
    "progress",
    metadata,
    key("reader", sa.Text),
    required("next_position", sa.BigInteger),
)

# Disposable: losing these costs only time.
snapshots = sa.Table(
    "snapshots",
    metadata,
    key("stream", StreamId),
    key("key", sa.Text),
    key("version", sa.BigInteger),
    required("seal", sa.Text),
    required("state", sa.LargeBinary),
)
