"""Writing rows as CSV, JSON Lines or OCSF."""

import csv
import io
import re
from collections.abc import Callable
from datetime import datetime
from importlib.metadata import version
from typing import Any

import msgspec

from backburn.audit.export.rows import PolicyCell, Row

COLUMNS = Row.__struct_fields__
# The byte-order mark is what makes Excel read it as UTF-8.
CSV_HEADER = (",".join(COLUMNS) + "\r\n").encode("utf-8-sig")
_CELL_CHARACTERS = 32_000  # a spreadsheet spills what is over 32,767 into the next row
# Where the list separator is a semicolon, a spreadsheet starts a new cell after one too.
_FORMULA = re.compile('(^|;)(?=[\\s"\u200b\ufeff]*[=+\\-@\uff1d\uff0b\uff0d\uff20])')

_encoder = msgspec.json.Encoder()


def _text(value: str | None) -> str:
    if not value:
        return ""
    return value if value[0].isalnum() and ";" not in value else _FORMULA.sub(r"\1'", value)


def _time(at: datetime | None) -> str:
    return _encoder.encode(at).decode()[1:-1] if at else ""


def _content(raw: msgspec.Raw | None) -> str:
    text = memoryview(raw)[:_CELL_CHARACTERS].tobytes().decode() if raw else ""
    if raw and len(raw) > _CELL_CHARACTERS:
        text += f" [cut from {len(raw):,} characters; JSON Lines has it all]"
    return _text(text)


def _said(policy: PolicyCell) -> str:
    return f"{policy.verdict} (shadow)" if policy.shadow else policy.verdict


def as_csv(rows: list[Row]) -> bytes:
    out = io.StringIO()
    csv.writer(out).writerows(
        (
            row.position,
            row.id,
            _time(row.time),
            _text(row.agent),
            _text(row.user),
            row.session_id,
            _text(row.session),
            row.kind,
            _text(row.tool),
            _text(row.request_id),
            row.verdict,
            _text(row.reason),
            _text(", ".join([f"{p.name}@{p.version} {_said(p)}" for p in row.policies])),
            "true" if row.error else "false",
            "true" if row.ungoverned else "false",
            row.ran,
            row.hash,
            row.approval_id,
            row.approval_status,
            _text(row.approved_by),
            _time(row.approved_at),
            _text(row.denied_by),
            _content(row.content),
            row.approval_ending,
        )
        for row in rows
    )
    return out.getvalue().encode()


_PRODUCT = {"name": "Backburn", "vendor_name": "Backburn", "version": version("backburn")}
_CONSTANT = {
    "category_uid": 6,
    "category_name": "Application Activity",
    "class_uid": 6003,
    "class_name": "API Activity",
    "activity_id": 99,
    "type_uid": 600399,
}
_OUTCOME_FIELDS = ("action_id", "action", "disposition_id", "disposition", "severity_id")
_OUTCOMES = {
    "allow": (1, "Allowed", 1, "Allowed", 1),
    "ask": (99, "Held", 14, "Delayed", 2),
    "deny": (2, "Denied", 2, "Blocked", 3),
}
_BY_VERDICT = {
    verdict: _CONSTANT | dict(zip(_OUTCOME_FIELDS, values, strict=True))
    for verdict, values in _OUTCOMES.items()
}
_UNMAPPED = (
    "ran",
    "error",
    "ungoverned",
    "hash",
    "approval_id",
    "approval_status",
    "approval_ending",
    "approved_by",
    "approved_at",
    "denied_by",
    "content",
)


def _ocsf(row: Row) -> dict[str, Any]:
    actor: dict[str, Any] = {
        "app_name": row.agent,
        "session": {"uid": row.session_id, "uid_alt": row.session},
    }
    if row.user:
        actor["user"] = {"name": row.user}
    event = {
        **_BY_VERDICT[row.verdict],
        "activity_name": row.kind,
        "time": int(row.time.timestamp() * 1000),
        "message": row.reason,
        "actor": actor,
        "api": {"operation": row.tool or row.kind, "request": {"uid": row.request_id}},
        "src_endpoint": {"svc_name": row.agent},
        "authorizations": [
            {"decision": _said(p), "policy": {"name": p.name, "version": p.version}}
            for p in row.policies
        ],
        "metadata": {
            "version": "1.8.0",
            "profiles": ["security_control"],
            "product": _PRODUCT,
            "uid": row.id,
            "sequence": row.position,
        },
        "unmapped": {name: value for name in _UNMAPPED if (value := getattr(row, name))},
    }
    if row.verdict != "allow" and (
        decisive := [p for p in row.policies if p.verdict == row.verdict and not p.shadow]
    ):
        event["policy"] = {"name": decisive[0].name, "version": decisive[0].version}
    return event


WRITERS: dict[str, Callable[[list[Row]], bytes]] = {
    "csv": as_csv,
    "jsonl": _encoder.encode_lines,
    "ocsf": lambda rows: _encoder.encode_lines(map(_ocsf, rows)),
}
