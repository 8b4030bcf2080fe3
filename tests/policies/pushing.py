"""A user's sessions of shell commands, through the real decider. Every command is data."""

import asyncio
import hashlib
from datetime import UTC, datetime
from functools import cache
from itertools import count

from backburn.analysis.intake import admit
from backburn.core import jsons
from backburn.core.bodies import CallBody, PromptBody, ResultBody, parse_body
from backburn.policyset.policy_file import parse_policy_file
from backburn.policyset.policy_set import PolicySet
from backburn.policyset.rehearsal import Rehearsal
from backburn.policyset.runner import PolicyRunner

WORKSPACE = "/home/ana/shop"
NOW = datetime(2030, 1, 1, tzinfo=UTC)


def reported(branch, url="git@github.com:acme/shop.git", default="main", **more):
    """What the hook says of the workspace."""
    remotes = {"origin": {"url": url, "default_branch": default}}
    return [{"branch": branch, "remotes": remotes, "roots": [WORKSPACE], **more}]


def _digest(data):
    return hashlib.sha256(data).hexdigest()[:32]


@cache
def _policies(text):
    return PolicySet(parse_policy_file(text, "test").document)


class User:
    def __init__(self, policy="extends: [coding]", workspace=WORKSPACE):
        self._rehearsal = Rehearsal(_policies(policy), lambda: PolicyRunner(None, _digest))
        self._ids, self._workspace, self.session = map(str, count()), workspace, "first"

    def _submit(self, shape, **fields):
        body = parse_body(jsons.dumps({"session": self.session, **fields}), shape)
        entry = asyncio.run(self._rehearsal.submit(admit(body, "agent", _digest)[0], NOW))
        assert not any(ruling.error for ruling in entry.decision.policies), entry.content
        self.last = entry
        return entry.decision.verdict

    def says(self, text):
        self._submit(PromptBody, text=text, author="person")

    def call(self, tool, arguments, checkouts=(), approve=None, result="", is_error=False):
        """The first verdict. `approve` is "once" or "remember". With no `result`, it is still running."""
        named = {"call_id": next(self._ids), "tool": tool}
        fields = named | {"arguments": arguments, "checkouts": checkouts}
        fields |= {"workspace": self._workspace, "cwd": self._workspace}
        verdict = outcome = self._submit(CallBody, **fields)
        self.reason = " ".join(ruling.reason for ruling in self.last.decision.policies)
        self.offered = [f"{p['kind']}: {p['name']}" for p in self.last.content.get("places", ())]
        if verdict == "ask" and approve:
            self.approve("user" if approve == "remember" else None)
            outcome = self._submit(CallBody, **fields)
            assert outcome == "allow"
        if outcome == "allow" and result is not None:
            self._submit(ResultBody, **named, result=result, is_error=is_error)
        return verdict

    def approve(self, remember=None):
        asyncio.run(self._rehearsal.approve(self.last, NOW, remember=remember))

    def runs(self, command, checkouts=(), **options):
        return self.call("Bash", {"command": command}, checkouts, **options)
