"""How an event is stored: a hash-chained envelope, with its content apart so it can be erased."""

import hashlib
import os
import re
from datetime import datetime
from functools import lru_cache

import msgspec
from msgspec import Struct

from backburn.core import jsons
from backburn.core.errors import NotFound, TooNew
from backburn.core.events import Decided, Event
from backburn.core.jsons import Json

SCHEMA = 4
"""The version of the envelopes that are written. Each so far only adds fields, so all read alike."""
SALT_BYTES = 16
RECORD_BYTES = 300
"""About how much memory a state needs for each thing that it remembers."""
CONTROL_STREAM = "0" * 32
EXPORTS_STREAM = "0" * 31 + "1"
DEFINITIONS_STREAM = "0" * 31 + "3"
VERIFICATIONS_STREAM = "0" * 31 + "2"

Content = dict[str, Json]


class Record(Struct, forbid_unknown_fields=True, gc=False):
    """An event's envelope, as it is hashed."""

    schema: int
    stream: str
    version: int
    at: datetime
    previous: str | None
    content_digest: str | None
    event: Event

    @property
    def id(self) -> str:
        return event_id(self.stream, self.version)

    @property
    def key(self) -> tuple[str, int]:
        return self.stream, self.version

    @property
    def awaited_approval(self) -> int:
        """The version of the approval that an ask waits for, or that a verdict came from, or 0."""
        assert isinstance(self.event, Decided)
        return self.version if self.event.expires_at else self.event.approval or 0


class Entry(Struct):
    """A record together with its stored forms."""

    record: Record
    envelope: bytes
    hash: bytes
    salted: bytes | None = None
    """The salt followed by the content's JSON. None if there is none, or it was not read."""
    parsed: Content | None = None

    @property
    def content(self) -> Content | None:
        if self.parsed is None and self.salted is not None:
            self.parsed = jsons.loads(self.salted[SALT_BYTES:])
        return self.parsed

    @property
    def decision(self) -> Decided:
        """Its event, for a caller who knows that to be a decision."""
        assert isinstance(self.record.event, Decided)
        return self.record.event


class Head(Struct, frozen=True):
    """Where a stream ends."""

    stream: str
    version: int = 0
    hash: str | None = None

    @staticmethod
    def after(entry: Entry) -> "Head":
        return Head(entry.record.stream, entry.record.version, entry.hash.hex())


Draft = tuple[Event, Content | None]
"""An event and its content, before they have a place in a stream."""


class Change(Struct):
    """What a command comes to. All of it is written, or none."""

    events: list[Draft] = []
    elsewhere: list[tuple[Head, list[Draft]]] = []
    """Other streams that must still end where they were read, each with any events for it."""
    stands: Entry | None = None
    """With no events: the stored one that already answers the command."""
    then_again: bool = False
    """These events only come first. The command is decided again after them."""


class Stale(Exception):
    """A stream, or the control stream, has moved on. Nothing was written: catch up and try again."""


_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Record).decode


class _Versioned(Struct):
    """What every envelope, past or future, has."""

    schema: int


def decode_record(envelope: bytes) -> Record:
    """Raises `TooNew` for a later release's event, and `msgspec.DecodeError` for a damaged one."""
    try:
        record = _decode(envelope)
    except msgspec.ValidationError:
        _refuse_newer(msgspec.json.decode(envelope, type=_Versioned).schema)
        raise
    _refuse_newer(record.schema)
    return record


def _refuse_newer(schema: int) -> None:
    if schema > SCHEMA:
        raise TooNew(
            f"The log holds an event of schema {schema}, from a newer release of Backburn; "
            f"this release knows up to {SCHEMA}. Upgrade Backburn to read it."
        )


def chain(head: Head, at: datetime, drafts: list[Draft]) -> list[Entry]:
    """Number new events after a head, and link each by hash to the one before."""
    entries = []
    version, previous = head.version, head.hash
    for event, content in drafts:
        version += 1
        salted = None if content is None else os.urandom(SALT_BYTES) + jsons.dumps(content)
        digest = None if salted is None else hashlib.sha256(salted).hexdigest()
        record = Record(SCHEMA, head.stream, version, at, previous, digest, event)
        envelope = _encode(record)
        entry = Entry(record, envelope, hashlib.sha256(envelope).digest(), salted, content)
        entries.append(entry)
        previous = entry.hash.hex()
    return entries


def stream_id(*names: str) -> str:
    """A stream's id comes from its names, so finding one needs no look-up."""
    return hashlib.sha256("\0".join(names).encode()).hexdigest()[:32]


@lru_cache(maxsize=4096)
def session_id(agent: str, name: str) -> str:
    return stream_id("session", agent, name)


def event_id(stream: str, version: int) -> str:
    return f"{stream}-{version}"


def checked_stream(id: str) -> str:
    if not re.fullmatch("[0-9a-f]{32}", id):
        raise NotFound(
            "There is no session with that id. It is the 32 hexadecimal digits in the session's "
            "link, and in `session_id`, not the name that the agent gave."
        )
    return id


def split_event_id(id: str) -> tuple[str, int]:
    parts = re.fullmatch("([0-9a-f]{32})-([1-9][0-9]{0,17})", id)
    if not parts:
        raise NotFound("There is nothing with that id.")
    return parts[1], int(parts[2])


def released(content: Content) -> Json:
    """A decision's payload after any rewrites: what was judged, shown and let through."""
    return content["released" if "released" in content else "payload"]
