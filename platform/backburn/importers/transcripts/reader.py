"""What the readers of each transcript format share."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, ClassVar

import msgspec

from backburn.client.hooks import authorship
from backburn.core.bodies import Body, CallBody, PromptBody, ResultBody
from backburn.core.jsons import Json

Dated = tuple[Body, datetime]


class Reader:
    """Turns one file's entries, in order, into the requests that the hook would have sent."""

    client: ClassVar[str]

    def __init__(self) -> None:
        self.cwd = ""
        self.tools: dict[str, str] = {}
        """By call id."""
        self._names: dict[str, str] = {}
        self._at = datetime.min

    @staticmethod
    def recognises(entry: dict[str, Json]) -> bool:
        raise NotImplementedError

    def requests(self, entry: Json, line: int) -> Iterator[Dated]:
        raise NotImplementedError

    def set_session(self, session: str, sub_agent: str | None) -> None:
        # Under its own name, so that it never mixes with what a hook recorded of the same session.
        root = f"imported/{session}"
        self._names = (
            {"session": f"{root}/{sub_agent}", "parent": root} if sub_agent else {"session": root}
        )

    def set_time(self, timestamp: str) -> None:
        at = datetime.fromisoformat(timestamp)
        self._at = at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)

    def prompt(self, prompt_id: str, text: str, *, by_person: bool) -> Iterator[Dated]:
        """`by_person` says who submitted it. The client may still have added to it."""
        persons = authorship.persons_part(self.client, text) if by_person else ""
        for number, (part, author) in enumerate(authorship.parts(text, persons)):
            part_id = f"{prompt_id}/{number}" if number else prompt_id
            yield self._dated(PromptBody, prompt_id=part_id, text=part, author=author, cwd=self.cwd)

    def call(
        self, call_id: str, tool: str, arguments: Json, cwd: str = "", branch: str = ""
    ) -> Dated:
        """`branch` is the one checked out where the call starts, if the transcript says."""
        self.tools[call_id] = tool
        fields = {"call_id": call_id, "tool": tool, "arguments": arguments, "cwd": cwd or self.cwd}
        # The hook too describes a repository only to a command that may push.
        if branch and "push" in str(arguments.get("command")):
            fields["checkouts"] = [{"branch": branch}]
        return self._dated(CallBody, **fields)

    def result(self, call_id: str, result: Json, *, is_error: bool = False) -> Dated:
        tool = self.tools.get(call_id, "unknown")
        return self._dated(ResultBody, call_id=call_id, tool=tool, result=result, is_error=is_error)

    def _dated(self, shape: type[Body], **fields: Any) -> Dated:
        return msgspec.convert(self._names | fields, shape), self._at
