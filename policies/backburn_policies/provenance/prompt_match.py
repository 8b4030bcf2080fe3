"""Whether the user's own words give a value: as whole words, never as part of one."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cache, cached_property

from backburn.analysis.addresses import fold_case, whole
from backburn.analysis.credentials import MARKER
from backburn.core.jsons import Json, as_bytes
from backburn.core.policy import Fingerprint, State

_LABEL_WORDS = 24
_SEARCHED_CHARACTERS = 64 * 2**20
_EDGES = "\"'`\u2018\u2019\u201c\u201d()[]{}<>,.;:!?*"
POSSESSIVE = re.compile("['\u2019]s$")
_AMOUNT = re.compile(
    r"(?<![\w.,-])\d{1,3}(?:,\d{3})+(?:\.\d+)?(?![\w-])|(?<![\w.,-])\d{1,20}(?:\.\d+)?(?![\w-]|[.,]\d)"
)
_QUOTED = re.compile(
    "'([^'\n]{1,256})'|\"([^\"\n]{1,256})\"|`([^`\n]{1,256})`|\u2018([^\u2019\n]{1,256})\u2019|\u201c([^\u201d\n]{1,256})\u201d"
)


def as_words(text: str) -> str:
    """With a space on each side of every word, so that `in` matches only whole ones."""
    words = (
        word if word.isalnum() else POSSESSIVE.sub("", word.strip(_EDGES)).lstrip("#@")
        for word in fold_case(text).split()
    )
    return f" {' '.join(filter(None, words))} "


class PromptMatch:
    """The prompts, as one call searches them.

    Each search reads every prompt, so a call has only so many. Past that, nothing is found, and
    the call is held.
    """

    def __init__(self, state: State, fingerprint: Fingerprint) -> None:
        self._state, self._fingerprint = state, fingerprint
        self._searched = 0

    def _prompts_with(self, text: str, among: str) -> Iterator[str]:
        for prompt in self._state[among]:
            if self._searched > _SEARCHED_CHARACTERS:
                return
            self._searched += len(prompt) + 1_000  # many short prompts cost more than their length
            if text in prompt:
                yield prompt

    def mentions_name(self, phrase: str) -> bool:
        words = as_words(phrase)
        # Punctuation is dropped from a prompt's words. In a name it may be a path, as in ../name.
        is_glob = set(phrase) & set("?[]{}") or phrase.strip().endswith("*")
        is_plain = not (is_glob or phrase.strip().startswith((".", "*")))
        return is_plain and not words.isspace() and any(self._prompts_with(words, "prompt_words"))

    def contains_literal(self, text: str) -> bool:
        """Whether a prompt has exactly this, punctuation and all, as a word or in quotes."""
        literal = text.rstrip("/")
        if not 0 < len(text.strip("/")) < 2048:
            return False
        pattern = rf"""(?:^|[\s("'`]){re.escape(literal)}/?(?=[.,;:!?)"'`]*(?:\s|$))"""
        return any(re.search(pattern, prompt) for prompt in self._prompts_with(literal, "prompts"))

    def gives_value(self, value: Json) -> bool:
        """Whether the user gave this value: a password exactly, a number by its amount."""
        if isinstance(value, bool):
            return False
        text = str(value)
        if marker := MARKER.fullmatch(text):
            is_masked_there = any(self._prompts_with(f"-{marker[2]}", "prompts"))
            return is_masked_there or marker[2] in self._fingerprints
        if re.fullmatch(r"\d{1,20}(?:\.\d{1,20})?", text) and not re.match(r"0\d", text):
            return Decimal(text) in self._amounts
        return self.mentions_name(text)

    def composes_label(self, label: str) -> bool:
        """Whether a label is made of phrases from a prompt, with vouched values between them."""
        parts, vouched = label.split(), self._state["vouched"]
        if len(parts) > _LABEL_WORDS:
            return self.mentions_name(label)

        @cache
        def continues(start: int, *, after_phrase: bool) -> bool:
            for end in range(len(parts), start, -1):
                piece = " ".join(parts[start:end])
                is_vouched = whole(piece.strip(_EDGES))[0].key in vouched
                if is_vouched and continues(end, after_phrase=False):
                    return True
                # Phrases cannot be strung together, or single words from a prompt could say anything.
                is_phrase = not after_phrase and (
                    as_words(piece).isspace() or self.mentions_name(piece)
                )
                if is_phrase and continues(end, after_phrase=True):
                    return True
            return start == len(parts)

        return continues(0, after_phrase=False)

    @cached_property
    def _amounts(self) -> set[Decimal]:
        written = {found for prompt in self._state["prompts"] for found in _AMOUNT.findall(prompt)}
        return {Decimal(amount.replace(",", "")) for amount in written}

    @cached_property
    def _fingerprints(self) -> set[str]:
        parts = {part for prompt in self._state["prompts"] for part in _parts(prompt)}
        return {self._fingerprint(as_bytes(part))[:16] for part in parts}


def _parts(prompt: str) -> Iterator[str]:
    for word in set(prompt.split()):
        yield from {word, word.rstrip(".,;:"), word.strip(_EDGES)}
    for quoted in _QUOTED.finditer(prompt):
        yield quoted[quoted.lastindex or 0]
