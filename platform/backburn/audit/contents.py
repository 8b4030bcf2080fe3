"""Content that is about to be exported."""

from backburn.audit.checking import bad_event, check_content
from backburn.core.events import SessionErased
from backburn.core.records import Record
from backburn.log import read, scan
from backburn.log.database import Database

_REMEMBERED = 50_000


class Contents:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._erased: dict[str, int] = {}

    async def checked(self, row: scan.Stored, record: Record) -> bytes | None:
        """An event's salt and content, or None if it has none or it was erased."""
        salted = await scan.content_of(self._database, row)
        if salted is not None:
            check_content(row.position, record, salted)
        elif record.content_digest and self._erased.get(record.stream, 0) < record.version:
            await self._find_erasure(row, record)
        return salted

    async def _find_erasure(self, row: scan.Stored, record: Record) -> None:
        if len(self._erased) > _REMEMBERED:
            self._erased.clear()
        async for page in read.stream_pages(self._database, record.stream, record.version):
            for later in page:
                if isinstance(later.record.event, SessionErased):
                    self._erased[record.stream] = later.record.version
                    return
        raise bad_event(row.position, record.id, "its content is gone, with no erasure")
