from functools import cached_property
from typing import Annotated, Literal

from pydantic import Field

from backburn.core.json_paths import under
from backburn.core.jsons import Json, as_bytes
from backburn.core.policy import Policy, Request, State, Step
from backburn.core.settings import AnyCase, PlainName, ToolPattern
from backburn.core.verdicts import ALLOW, Judgement
from backburn_policies.patterns import Pattern, compiled
from backburn_policies.redaction import placeholders
from backburn_policies.redaction.personal_data import CHECKS, FORMS, Candidate, DataKind
from backburn_policies.redaction.storing import stores
from backburn_policies.scoped import any_names

_AROUND = 64

_Found = set[tuple[str, str]]
"""The kind of each value, and the word before it."""


class Redact(Policy):
    """Rewrites, holds or denies personal data and credentials in prompts, arguments and results."""

    version = "2"

    kinds: list[DataKind] = list(FORMS)
    """What to look for. Cards and IBANs must pass their checksums; an SSN is a US one."""
    patterns: dict[PlainName, Pattern] = {}
    """More to look for, by name, as RE2 patterns."""
    on: list[Literal["prompt", "call", "result"]] = Field(
        ["prompt", "call", "result"], min_length=1
    )
    """Where to look. A call's catalogued destinations are left alone."""
    tools: list[ToolPattern] = Field(["*"], min_length=1)
    """The tools whose calls and results are looked at."""
    action: Annotated[Literal["rewrite", "ask", "deny"], AnyCase] = "rewrite"
    """`rewrite` puts the kind in square brackets in the value's place, or asks if a call would store it."""

    @property
    def rewrites(self) -> bool:
        return self.action == "rewrite"

    @property
    def may_ask(self) -> bool:
        return self.action != "deny"  # a rewrite asks before a placeholder is stored

    @cached_property
    def _forms(self) -> dict[str, str]:
        return {kind: form for kind, form in FORMS.items() if kind in self.kinds} | self.patterns

    @cached_property
    def _any_form(self) -> str:
        return "|".join(f"(?:{form})" for form in self._forms.values())

    def _looks_at(self, request: Request) -> bool:
        return request.kind in self.on and (not request.tool or any_names(self.tools, request.tool))

    def _redacted(self, request: Request, found: _Found) -> Json:
        if not self._forms:
            return request.payload
        kept = request.facts.destinations if request.kind == "call" else []
        return self._walk(request.payload, "", found, kept)

    def _walk(self, value: Json, field: str, found: _Found, kept: list[str]) -> Json:
        if isinstance(value, list):
            return [self._walk(item, field, found, kept) for item in value]
        if isinstance(value, dict):
            fields: dict[str, Json] = {}
            for key, item in value.items():
                deeper, name = under(key, kept) if kept else kept, self._text(key, "", found)
                if name != key and (name in fields or name in value):
                    name = f"{name} {len(fields)}"
                fields[name] = item if "" in deeper else self._walk(item, key, found, deeper)
            return fields
        if type(value) is int and value > 10**12 and "card" in self.kinds:
            text = self._text(str(value), field, found)
            return value if text == str(value) else text
        return self._text(value, field, found) if isinstance(value, str) else value

    def _text(self, text: str, field: str, found: _Found) -> str:
        data = as_bytes(text)
        if not compiled(self._any_form).search(data):
            return text
        for kind, form in self._forms.items():
            check = None if kind in self.patterns else CHECKS.get(kind)
            pieces, done = [], 0
            for match in compiled(form).finditer(data):
                start, end = match.span()
                if check:
                    before = data[max(0, start - _AROUND) : start]
                    before = before or as_bytes(f"{field[-_AROUND:]}: ")
                    candidate = Candidate(before, match[0], data[end : end + _AROUND])
                    first, last = check(candidate) or (0, 0)
                    start, end = start + first, start + last
                if start < end:
                    line = data[max(0, start - _AROUND) : start].decode("utf-8", "ignore")
                    found.add((kind, placeholders.word_before(line, len(line), field)))
                    pieces += [data[done:start], f"[{kind}]".encode()]
                    done = end
            data = b"".join([*pieces, data[done:]])
        return data.decode("utf-8", "surrogatepass")

    def fold(self, state: State, step: Step) -> State:
        request = step.as_sent
        if not self.rewrites or request.kind not in ("prompt", "call", "result"):
            return state
        if request.kind == "call":
            if step.ran and "result" in self.on:
                placeholders.note_call(state, request)
            return state
        replaced = self._looks_at(request)
        # A real value that the model has read would be replaced in the call that writes it back.
        if replaced or (request.kind == "result" and "call" in self.on):
            found: _Found = set()
            self._redacted(request, found)
            placeholders.remember(state, request, sorted(found), replaced=replaced)
        return state

    def rewrite(self, state: State, request: Request) -> Json:
        if not self._looks_at(request) or (request.kind == "call" and _is_as_written(request)):
            return request.payload
        found: _Found = set()
        redacted = self._redacted(request, found)
        return redacted if found else request.payload

    def judge(self, state: State, request: Request) -> Judgement:
        if self.action == "rewrite":
            return self._judge_storing(state, request) if request.kind == "call" else ALLOW
        kinds = self._kinds_in(request)
        if not kinds:
            return ALLOW
        reason = f"The {request.kind} holds: {', '.join(kinds)}."
        return Judgement(self.action, reason, topics=kinds)

    def _kinds_in(self, request: Request) -> tuple[str, ...]:
        found: _Found = set()
        if self._looks_at(request):
            self._redacted(request, found)
        return tuple(sorted({kind for kind, _ in found}))

    def _judge_storing(self, state: State, request: Request) -> Judgement:
        reasons = []
        if copied := sorted(placeholders.written_back(state, request)):
            written = ", ".join(f"[{kind}]" for kind in copied)
            reasons.append(
                f"This would store the placeholder {written} in place of a real value that was "
                "redacted. Change only the other lines or fields."
            )
        if real := self._kinds_in(request) if _is_as_written(request) else ():
            why = "a placeholder would be stored in place of the real value"
            if request.is_network:
                why = "a program's request cannot be changed"
            reasons.append(
                f"The call holds: {', '.join(real)}. It is not redacted, since {why}. "
                "If approved, it runs as written."
            )
        if not reasons:
            return ALLOW
        topics = (*(f"placeholder {kind}" for kind in copied), *real)
        return Judgement("ask", " ".join(reasons), topics=topics)

    def show(self, state: State) -> Json:
        return {"replaced": placeholders.replaced_kinds(state)}

    def mistakes(self) -> list[str]:
        if not (self.kinds or self.patterns):
            return ["it has nothing to look for; give `kinds` or `patterns`"]
        return []

    def tool_names(self) -> list[str]:
        return self.tools


def _is_as_written(call: Request) -> bool:
    """Whether a call has to run with its real values, or not at all."""
    return call.is_network or stores(call)
