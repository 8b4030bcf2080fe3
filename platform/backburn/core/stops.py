from datetime import datetime
from typing import Literal

from msgspec import Struct

from backburn.core.records import Entry


class Stop(Struct, frozen=True):
    """While one is in force, every call is denied."""

    of_what: Literal["session", "agent"]
    by: str
    at: datetime
    reason: str

    @staticmethod
    def of(what: Literal["session", "agent"], by: str, entry: Entry) -> "Stop":
        return Stop(what, by, entry.record.at, entry.content["comment"] if entry.content else "")
