import re
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Literal

from pydantic import Field

from backburn.core.credential_forms import MARKER
from backburn.core.json_paths import under
from backburn.core.jsons import Json
from backburn.core.policy import Policy, Request, State
from backburn.core.settings import AnyCase, PlainName, ToolPattern
from backburn.core.verdicts import ALLOW, Judgement
from backburn_policies.patterns import Pattern, as_bytes, compiled
from backburn_policies.scoped import any_names

DataKind = Literal["credential", "email", "iban", "card", "ssn", "phone"]

_FORMS: dict[DataKind, str] = {
    "credential": MARKER.pattern,
    "email": r"[\pL\w.%+-]+@[\pL\w-]+(?:\.[\pL\w-]+)*\.\pL{2,}",
    "iban": r"\b[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b",
    "card": r"(?:\b|_)(?:[2-6]\d{12,18}|[2-6]\d{3}(?:[ -]\d{4}){3,5}|3\d{3}[ -]\d{6}[ -]\d{4,5})(?:\b|_)",
    "ssn": r"\b\d{3}-\d{2}-\d{4}\b",
    "phone": r"\+\d(?:[ ().-]{0,2}\d){7,14}\b|(?:\(\d{3}\) ?|\b\d{3}[ .-])\d{3}[ .-]\d{4}\b",
}


def _passes_luhn(found: bytes) -> bool:
    digits = [byte - 48 for byte in reversed(found) if 48 <= byte <= 57]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _passes_mod_97(found: bytes) -> bool:
    text = found.decode().replace(" ", "")
    return int("".join(str(int(c, 36)) for c in text[4:] + text[:4])) % 97 == 1


def _card_in(found: bytes) -> tuple[int, int] | None:
    """Groups of four may have a year or a code beside them, so each run of four groups is tried."""
    groups = [group.span() for group in re.finditer(rb"\d+", found)]
    width = min(len(groups), 4)
    spans = [(groups[n][0], groups[n + width - 1][1]) for n in range(len(groups) - width + 1)]
    passing = [span for span in spans if _passes_luhn(found[slice(*span)])]
    return (passing[0][0], passing[-1][1]) if passing else None


def _iban_in(found: bytes) -> tuple[int, int] | None:
    """A currency or a word in capitals may follow it, so it is tried without its last groups too."""
    ends = [len(found), *(n for n in range(len(found) - 1, 14, -1) if found[n] == ord(" "))]
    return next(((0, end) for end in ends if _passes_mod_97(found[:end])), None)


_CHECKED: dict[str, Callable[[bytes], tuple[int, int] | None]] = {
    "card": _card_in,
    "iban": _iban_in,
}


class Redact(Policy):
    """Rewrites, holds or denies personal data and credentials in prompts, arguments and results."""

    kinds: list[DataKind] = list(_FORMS)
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
    """`rewrite` puts the kind in square brackets in the value's place."""

    @property
    def rewrites(self) -> bool:
        return self.action == "rewrite"

    @cached_property
    def _forms(self) -> dict[str, str]:
        return {kind: form for kind, form in _FORMS.items() if kind in self.kinds} | self.patterns

    @cached_property
    def _any_form(self) -> str:
        return "|".join(f"(?:{form})" for form in self._forms.values())

    def _redacted(self, request: Request, found: set[str]) -> Json:
        if (
            request.kind not in self.on
            or not self._forms
            or (request.tool and not any_names(self.tools, request.tool))
        ):
            return request.payload
        kept = request.facts.destinations if request.kind == "call" else []
        return self._walk(request.payload, found, kept)

    def _walk(self, value: Json, found: set[str], kept: list[str]) -> Json:
        if isinstance(value, list):
            return [self._walk(item, found, kept) for item in value]
        if isinstance(value, dict):
            fields: dict[str, Json] = {}
            for key, item in value.items():
                deeper, name = under(key, kept) if kept else kept, self._text(key, found)
                name = (
                    name
                    if name == key or (name not in fields and name not in value)
                    else f"{name} {len(fields)}"
                )
                fields[name] = item if "" in deeper else self._walk(item, found, deeper)
            return fields
        if type(value) is int and value > 10**12 and "card" in self.kinds:
            text = self._text(str(value), found)
            return value if text == str(value) else text
        return self._text(value, found) if isinstance(value, str) else value

    def _text(self, text: str, found: set[str]) -> str:
        data = as_bytes(text)
        if not compiled(self._any_form).search(data):
            return text
        for kind, form in self._forms.items():
            pieces, done = [], 0
            for match in compiled(form).finditer(data):
                is_checked = kind in _CHECKED and kind not in self.patterns
                span = _CHECKED[kind](match[0]) if is_checked else (0, len(match[0]))
                if match[0] and span:
                    found.add(kind)
                    pieces += [data[done : match.start() + span[0]], f"[{kind}]".encode()]
                    done = match.start() + span[1]
            data = b"".join([*pieces, data[done:]])
        return data.decode("utf-8", "surrogatepass")

    def rewrite(self, state: State, request: Request) -> Json:
        found: set[str] = set()
        redacted = self._redacted(request, found)
        return redacted if found else request.payload

    def judge(self, state: State, request: Request) -> Judgement:
        found: set[str] = set()
        if self.action == "rewrite":
            return ALLOW
        self._redacted(request, found)
        kinds = tuple(sorted(found))
        return (
            Judgement(self.action, f"The {request.kind} holds: {', '.join(kinds)}.", topics=kinds)
            if found
            else ALLOW
        )

    def tool_names(self) -> list[str]:
        return self.tools
