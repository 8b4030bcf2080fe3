"""What the tests of the three frameworks share: policies, and a view of one session's record."""

import pytest

from backburn.client import Backburn
from backburn.core.records import session_id
from tests.running import new_id

POLICIES = {
    "redact": {"use": "redact", "with": {"kinds": [], "patterns": {"price": r"41\.50"}}},
    "rules": {
        "use": "tool_rules",
        "with": {"rules": [{"verdict": "deny", "tools": ["forbidden", "exec_command"]}]},
    },
    "calls": {"use": "cel", "with": {"when": 'has(arguments.text) && arguments.text == "evil"'}},
    "results": {"use": "cel", "with": {"when": 'tool == "withheld"', "on": ["result"]}},
    "prompts": {"use": "cel", "with": {"when": 'text.contains("banned")', "on": ["prompt"]}},
}


class Record:
    def __init__(self, server):
        self._server, self.name, self.ran = server, new_id(), []
        self.client = Backburn(server.url, server.token("agent"))
        self.session = self.client.session(self.name)

    def echo(self, text: str) -> str:
        """Echo."""
        self.ran.append(text)
        return text.replace("?", "41.50")

    def _events(self, kind):
        events = self._server.get(f"/v1/sessions/{session_id('agent', self.name)}/events")["items"]
        return [event for event in events if event.get("kind") == kind]

    @property
    def prompts(self):
        """Each prompt's author and text."""
        return [
            ("person" if event["from_user"] else "model", event["text"])
            for event in self._events("prompt")
        ]

    @property
    def calls(self):
        return [event["tool"] for event in self._events("call")]

    @property
    def results(self):
        """Each result's tool, and whether its call was judged."""
        return [(event["tool"], not event["ungoverned"]) for event in self._events("result")]


@pytest.fixture
def record(server):
    return Record(server)
