"""An event as the API gives it."""

import msgspec

from backburn.core.events import Decided
from backburn.core.jsons import Json
from backburn.core.records import Entry, event_id
from backburn.core.replies import PAYLOAD_FIELD


def event_view(entry: Entry, with_content: bool) -> Json:
    record, event = entry.record, entry.record.event
    fields = msgspec.to_builtins(msgspec.structs.asdict(event))
    view = {
        **fields,
        "id": record.id,
        "type": event.__struct_config__.tag,
        "version": record.version,
        "at": record.at,
    }
    view["session_id"] = view.pop("session", record.stream)
    content = dict(entry.content or {}) if with_content else {}
    if isinstance(event, Decided):
        for internal in ("request_digest", "shown", "approval", "call", "site", "places"):
            del view[internal]
        approval = record.awaited_approval
        view["approval_id"] = event_id(record.stream, approval) if approval else None
        for name in ("during", "behind"):
            view[name] = event_id(record.stream, view[name]) if view[name] else None
        content.pop("masked", None)
        if "payload" in content:
            payload = content.pop("payload")
            view[PAYLOAD_FIELD[event.kind]] = content.pop("released", payload)
            if event.shown:
                view["original"] = payload
    return view | content
