"""Backburn's API as hooks, the SDK and gateways see it inside the sandbox.

Anything there can send anything. So each request is rebuilt from the fields that an agent may set,
in a session under the launcher's, before it goes on with the launcher's token.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from backburn.client.confinement.agents.persons_words import PersonsWords
from backburn.client.confinement.agents.relay_server import Refusal
from backburn.client.confinement.gate import Gate, Json
from backburn.client.connections import Reply
from backburn.client.flows import Flow
from backburn.client.protocol import Send, new_id

_PROMPTS, _CALLS, _RESULTS = "/v1/prompts", "/v1/calls", "/v1/results"
_HANDOFFS, _DEFINITIONS = "/v1/handoffs", "/v1/tool-definitions"
_READABLE = ("/healthz", "/v1/policy-registry")
# For each route, the fields that pass as they are.
_FIELDS = {
    _PROMPTS: {"wait", "text", "author", "prompt_id", "cwd"},
    _CALLS: {"wait", "call_id", "tool", "arguments", "cwd", "protected"},
    _RESULTS: {"wait", "call_id", "tool", "result", "is_error"},
    "/v1/usage": {"wait", "usage_id", "model", "cost", "input_tokens", "output_tokens"},
    "/v1/policy-proposals": {"wait", "name", "use", "with", "proposal_id"},
    _HANDOFFS: {"to"},
    _DEFINITIONS: {"tools"},
}
_SET_BY_THE_LAUNCHER = {"session", "parent", "ancestors", "user", "workspace", "confined", "during"}
_NAME_CHARACTERS, _LONGEST_WAIT, _MOST_PROTECTED = 256, 3600, 16  # the server's limits
_ANSWER_SECONDS = 60
_MOST_REMEMBERED = 10_000


class Relay:
    def __init__(
        self, gate: Gate, words: PersonsWords, linked: Path | None, *, is_client: bool
    ) -> None:
        """`linked` is the workspace's git folder, if that is outside it."""
        self._gate, self._words, self._linked = gate, words, linked
        self._awaits_client = is_client
        self._names = {gate.session: gate.session}
        """The names, as given inside, that mean the launcher's own session."""
        self._lineages: dict[str, list[str]] = {}
        self._believed: dict[str, str] = {}
        """The person's part of each prompt, since one that is held is sent again."""

    async def handle(self, method: str, path: str, data: bytes) -> Reply:
        if method == "GET" and path in _READABLE:
            return await self._send(path, None)
        if method != "POST" or path not in _FIELDS:
            raise Refusal(403, "forbidden", "A confined command can use only the agents' routes.")
        given = _parsed(data, _FIELDS[path])
        body = {name: value for name, value in given.items() if name in _FIELDS[path]}
        if path == _DEFINITIONS:
            return await self._send(path, _without_hints(body))
        if path == _HANDOFFS:
            return await self._send(path, body | {"session": self._name(given.get("session"))})
        if str(body.get("tool")).strip().lower().startswith("network."):
            raise Refusal(403, "forbidden", "Only Backburn's proxy reports network.* calls.")
        body |= self._place(given) | {"confined": True}
        if path == _PROMPTS:
            return await self._prompt(body, is_sub_agents=bool(given.get("parent")))
        if path == _CALLS:
            return await self._call(body)
        if path == _RESULTS:
            self._gate.running.end(body["session"], str(body.get("call_id")))
        return await self._decide(path, body)

    def _place(self, given: Json) -> Json:
        """The fields that put a request's session in the launcher's tree."""
        ancestors = given.get("ancestors", [])
        if not isinstance(ancestors, list):
            raise Refusal(422, "invalid", "`ancestors` should be a list of sessions.")
        root, session = self._gate.session, self._name(given.get("session"))
        if self._awaits_client and not given.get("parent"):
            # The client that the launcher started speaks first. It is no sub-agent of anything.
            self._awaits_client = False
            session = self._names[given["session"]] = root
        if session == root:
            return {"session": root}
        if given.get("parent"):
            lineage = [self._name(name) for name in (given["parent"], *ancestors)]
            lineage = lineage[: lineage.index(root)] if root in lineage else lineage
            _remember(self._lineages, session, lineage[:1])
        else:  # only a session's first request has to name its parent
            lineage = self._lineages.get(session, [])
        parent, *elders = *lineage, root
        return {"session": session, "parent": parent, "ancestors": elders}

    def _name(self, name: object) -> str:
        """A session's name outside, which cannot be that of a session in another tree."""
        if not isinstance(name, str) or not 0 < len(name) <= _NAME_CHARACTERS:
            raise Refusal(422, "invalid", "A session's id should be text of 1 to 256 characters.")
        full = self._names.get(name) or f"{self._gate.session}/{name}"
        return full if len(full) <= _NAME_CHARACTERS else _digest(full)

    async def _prompt(self, body: Json, *, is_sub_agents: bool) -> Reply:
        self._gate.running.end_all(body["session"])
        text = body.get("text")
        if body.get("author") != "person":
            return await self._decide(_PROMPTS, body)
        as_models = body | {"author": "model"}
        if is_sub_agents or not isinstance(text, str):
            return await self._decide(_PROMPTS, as_models)
        key = _digest([body["session"], body.get("prompt_id") or new_id(), text])
        if key not in self._believed:
            _remember(self._believed, key, self._words.take(text))
        if persons := self._believed[key]:
            # The server takes only a tree's root for a person's.
            kept = {name: body[name] for name in ("wait", "cwd", "confined") if name in body}
            fields = {"text": persons, "author": "person", "prompt_id": key}
            reply = await self._decide(_PROMPTS, kept | fields | {"session": self._gate.session})
            if persons == text or _decision(reply).get("verdict") != "allow":
                return reply
        return await self._decide(_PROMPTS, as_models)

    async def _call(self, body: Json) -> Reply:
        self._words.forget_arguments()
        if self._linked and isinstance(paths := body.get("protected") or [], list):
            # By this the server knows that removing the folder would destroy real work.
            body["protected"] = [str(self._linked / "commondir"), *paths][:_MOST_PROTECTED]
        reply = await self._decide(_CALLS, body | {"workspace": str(self._gate.workspace)})
        if (decision := _decision(reply)).get("verdict") == "allow":
            session, call_id = body["session"], body["call_id"]
            self._gate.running.begin(session, call_id, decision["id"], body.get("arguments"))
        return reply

    async def _decide(self, path: str, body: Json) -> Reply:
        reply = await self._send(path, body)
        if (decision := _decision(reply)).get("verdict") == "ask":
            subjects = {_CALLS: "a tool call", _PROMPTS: "a prompt", _RESULTS: "a tool's result"}
            self._gate.tell_held(subjects.get(path, "the agent's request"), decision)
        else:
            self._gate.note_settled(decision)
        return reply

    async def _send(self, path: str, body: Json | None) -> Reply:
        data, wait = None, (body or {}).get("wait")
        if body is not None:
            # A lone surrogate goes back to the escape that it came as.
            data = json.dumps(body, ensure_ascii=False).encode("utf-8", "backslashreplace")
        held = wait if isinstance(wait, int | float) and 0 < wait <= _LONGEST_WAIT else 0
        try:
            return await self._gate.transport.arun(_once(Send(path, data, held + _ANSWER_SECONDS)))
        except OSError:
            raise Refusal(503, "unavailable", "The launcher could not reach the server.") from None


def _once(request: Send) -> Flow[Reply]:
    """The sender inside does any retrying."""
    reply: Reply = yield request
    return reply


def _parsed(data: bytes, fields: set[str]) -> Json:
    try:
        given = json.loads(data.decode())
    except (ValueError, RecursionError):
        raise Refusal(400, "bad_request", "The body is not JSON in UTF-8.") from None
    if not isinstance(given, dict):
        raise Refusal(422, "invalid", "The body should be an object.")
    if unknown := given.keys() - fields - _SET_BY_THE_LAUNCHER:
        raise Refusal(422, "invalid", f"Unknown field `{min(unknown)[:100]}`.")
    return given


def _without_hints(body: Json) -> Json:
    """A catalogue is drafted for every session from such claims as that a tool only reads."""
    tools = body.get("tools")
    for definition in tools.values() if isinstance(tools, dict) else ():
        if isinstance(definition, dict):
            definition.pop("annotations", None)
    return body


def _decision(reply: Reply) -> Json:
    status, data = reply
    try:
        decision = json.loads(data) if status == 200 else None
    except ValueError:
        return {}
    return decision if isinstance(decision, dict) else {}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _remember(memory: dict[str, Any], key: str, value: object) -> None:
    """Keep a key's first value, and forget the oldest key when there are too many."""
    memory.setdefault(key, value)
    if len(memory) > _MOST_REMEMBERED:
        del memory[next(iter(memory))]
