"""Judging what a model is about to read: the prompt, and whatever reached it some other way.

Text also arrives as history, attachments, and messages that the application or another plug-in adds.
Adapters offer every message before each request to the model, and those judged already are skipped.
"""

import hashlib
import json
import threading
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any

from backburn.client.errors import Denied
from backburn.client.flows import Flow
from backburn.client.frameworks.attachments import text_of
from backburn.client.guarded_call import GuardedCall, checkable
from backburn.client.protocol import undecided
from backburn.client.sdk import Author, Session, tool_session

# Forgetting is safe: the text is sent again, under an id that the server counts once.
_REMEMBERED = 200_000
_judged: OrderedDict[str, None] = OrderedDict()
_lock = threading.Lock()


class ModelInput:
    def __init__(self, session: Session) -> None:
        self._session = session

    def prompt(self, text: str, author: Author) -> Flow[str]:
        """A run's prompt, as released. A person does not write the prompts that agents give."""
        return (yield from self._released(text, "model" if tool_session.get() else author))

    def fixed_prompt(self, parts: list[str], author: Author) -> Flow[None]:
        """The same, where the framework would keep the original whatever a policy released."""
        if text := "\n".join(parts):
            if (yield from self.prompt(text, author)) != text:
                raise undecided("a policy would rewrite this prompt, which cannot be done here")
            self.remember(*parts)

    def text(self, text: str) -> Flow[str]:
        """Text that vouches for nothing, as released. A denial takes its place.

        Ending the run instead would end every later run that has the text in its history.
        """
        if not text or self.knows(text):
            return text
        try:
            return (yield from self._released(text, "model", self._digest(text)))
        except Denied as denied:
            return str(denied)

    def _released(self, text: str, author: Author, id: str = "") -> Flow[str]:
        decision = yield from self._session.conversation.prompt(text, author, prompt_id=id)
        released = str(decision.get("text", text))
        self.remember(released)
        return released

    def content(self, content: Any, text_type: str) -> Flow[Any]:
        """A message's text or parts, as released. A part that was changed becomes one of `text_type`."""
        if isinstance(content, str):
            return (yield from self.text(content))
        parts = []
        for part in content:
            text = text_of(part)
            released = yield from self.text(text)
            parts.append(part if released == text else {"type": text_type, "text": released})
        return parts

    def result(self, tool: str, call: str, result: Any, *, id: str | None = None) -> Flow[Any]:
        """The result of a call that ran elsewhere, as released. `id` is the call's, if it was judged."""
        guarded = GuardedCall(self._session.conversation, tool, id or self._digest([call, result]))
        try:
            return (yield from guarded.after(result))
        except Denied as denied:
            return str(denied)

    def provider_results(self, results: Iterable[tuple[str, Any]]) -> Flow[None]:
        """A tool that the provider ran unannounced. The model has read it, so all that is left is to stop."""
        for tool, result in results:
            released = yield from GuardedCall(self._session.conversation, tool).after(result)
            if released is not result:
                raise undecided(f"a policy would rewrite what {tool} gave, and the provider ran it")

    def remember(self, *judged: Any) -> None:
        digests = [self._digest(each) for each in judged]
        with _lock:
            _judged.update(dict.fromkeys(digests))
            while len(_judged) > _REMEMBERED:
                _judged.popitem(last=False)

    def knows(self, value: Any) -> bool:
        return self._digest(value) in _judged

    def _digest(self, value: Any) -> str:
        named = json.dumps([self._session.identity, self._session.id, checkable(value)])
        return hashlib.sha256(named.encode()).hexdigest()[:32]


def unguarded(tool: str) -> TypeError:
    return TypeError(
        f"{tool} would run unguarded, because no hook sees its calls. "
        "Use a function tool or an MCP server in its place."
    )
