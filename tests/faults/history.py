"""What a run leaves behind: what clients were told, and what the database holds, as plain data."""

import json
from dataclasses import dataclass

import psycopg

from tests.faults.client import DECIDING_PATHS, Exchange
from tests.faults.postgres import PATIENCE_SECONDS
from tests.running import eventually

_SALT_BYTES = 16
_EVENTS = """
    SELECT position, envelope, CASE WHEN octet_length(salted) < 65536 THEN salted END
    FROM events LEFT JOIN positions USING (stream, version) LEFT JOIN contents USING (stream, version)
    ORDER BY position
"""
_IS_FOLLOWED = """
    SELECT FROM progress
    WHERE reader = 'read models' AND next_position = (SELECT max(position) + 1 FROM positions)
        AND NOT EXISTS (SELECT FROM unplaced)
"""
_STREAM = "replace(stream::text, '-', '')"
_READ_MODELS = {
    "decisions": f"SELECT position, {_STREAM}, version, agent, kind, tool, verdict FROM decisions",
    "sessions": f"SELECT {_STREAM}, members, decisions, denials, pending FROM sessions",
    "approvals": f"SELECT {_STREAM}, version, status FROM approvals",
    "decision_counts": "SELECT span, verdict, sum(count) FROM decision_counts GROUP BY 1, 2",
    "policy_counts": "SELECT policy, outcome, sum(count) FROM policy_counts GROUP BY 1, 2",
}


@dataclass
class History:
    exchanges: list[Exchange]
    events: list[dict]
    """In the log's order. Each has its own fields, and `id`, `stream`, `version`, `at`, `position`
    and `content`, which is None if it is large."""
    read_models: dict[str, set[tuple]]

    def of_type(self, type):
        return [event for event in self.events if event["type"] == type]

    def acknowledged(self, path):
        return [e for e in self.exchanges if e.path == path and e.is_acknowledged]

    @property
    def requests_to_decide(self):
        return [exchange for exchange in self.exchanges if exchange.path in DECIDING_PATHS]


def event_id(stream, version):
    return f"{stream}-{version}"


def request_key(decision):
    return decision["agent"], decision["session_name"], decision["kind"], decision["request_id"]


def read_history(conninfo, exchanges):
    """Waits for the servers to follow the log to its end."""

    def read():
        with psycopg.connect(conninfo) as connection:
            connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            if not connection.execute(_IS_FOLLOWED).fetchall():
                return None
            return History(
                list(exchanges),
                [_event(*row) for row in connection.execute(_EVENTS)],
                {name: set(connection.execute(query)) for name, query in _READ_MODELS.items()},
            )

    return eventually(read, PATIENCE_SECONDS)


def _event(position, envelope, salted):
    record = json.loads(envelope)
    # An event about a token has the token's id, which would clash with its own.
    return record["event"] | {
        "id": event_id(record["stream"], record["version"]),
        "token_id": record["event"].get("id"),
        "stream": record["stream"],
        "version": record["version"],
        "at": record["at"],
        "position": position,
        "content": salted and json.loads(salted[_SALT_BYTES:]),
    }
