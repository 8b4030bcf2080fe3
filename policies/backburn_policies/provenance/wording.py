"""Whether the user's own words name a value: as whole words, never as part of one."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal, InvalidOperation
from functools import cache

from backburn.core.credential_forms import MARKER
from backburn.core.destinations import fold_case, whole
from backburn.core.jsons import Json
from backburn.core.policy import State

_PATH = re.compile(r"(?:(?<!\S)[\w-]++|(?<=\w)(?=/\w))(?:/[\w.-]++)++")
_LABEL_WORDS = 24
_EDGES = "\"'`\u2018\u2019\u201c\u201d()[]{}<>,.;:!?*"
_AMOUNT = re.compile(
    r"(?<![\w.,-])\d{1,3}(?:,\d{3})+(?:\.\d+)?(?![\w-])|(?<![\w.,-])\d{1,20}(?:\.\d+)?(?![\w-]|[.,]\d)"
)
_QUOTED = re.compile(
    "'([^'\n]{1,256})'|\"([^\"\n]{1,256})\"|`([^`\n]{1,256})`|\u2018([^\u2019\n]{1,256})\u2019|\u201c([^\u201d\n]{1,256})\u201d"
)


def as_words(text: str, *, with_parts: bool = False) -> str:
    """With a space on each side of every word, so that `in` matches only whole ones."""
    words = (
        re.sub("['\u2019]s$", "", word.strip(_EDGES)).lstrip("#@")
        for word in fold_case(text).split()
    )
    # Each part of owner/name or of a URL's path is named too. The bars keep them from making phrases.
    parts = [
        part for path in _PATH.findall(fold_case(text)) for part in path.strip(_EDGES).split("/")
    ]
    return f" {' '.join(filter(None, words))} " + "".join(
        f"| {part} " for part in parts * with_parts
    )


def names(state: State, name: str) -> bool:
    words = as_words(name)
    # Punctuation is dropped from a prompt's words. In a name it may be a path, as in ../name.
    is_plain = (
        not set(name) & set("?[]{}")
        and not name.strip().startswith((".", "*"))
        and not name.strip().endswith("*")
    )
    return (
        is_plain
        and not words.isspace()
        and any(words in prompt for prompt in state["prompt_words"])
    )


def spells(state: State, text: str) -> bool:
    """Whether a prompt has exactly this, punctuation and all, as a word or in quotes."""
    pattern = rf"""(?:^|[\s("'`]){re.escape(text.rstrip("/"))}/?(?=[.,;:!?)"'`]*(?:\s|$))"""
    return 0 < len(text.strip("/")) < 2048 and any(
        text.rstrip("/") in p and re.search(pattern, p) for p in state["prompts"]
    )


def states(state: State, value: Json, fingerprint: Callable[[bytes], str]) -> bool:
    """Whether the user gave this value: a password exactly, a number by its amount."""
    if isinstance(value, bool):
        return False
    text, prompts = str(value), state["prompts"]
    if marker := MARKER.fullmatch(text):
        return any(
            f"-{marker[2]}" in prompt
            or any(
                fingerprint(part.encode("utf-8", "surrogatepass")).startswith(marker[2])
                for part in _parts(prompt)
            )
            for prompt in prompts
        )
    if re.fullmatch(r"\d{1,20}(?:\.\d{1,20})?", text) and not re.match(r"0\d", text):
        return any(
            _amount(found) == Decimal(text)
            for prompt in prompts
            for found in _AMOUNT.findall(prompt)
        )
    return names(state, text)


def words(state: State, label: str) -> bool:
    """Whether a label is made of phrases from a prompt, with vouched values between them."""
    parts = label.split()
    if len(parts) > _LABEL_WORDS:
        return names(state, label)

    @cache
    def continues(start: int, after_phrase: bool) -> bool:
        for end in range(len(parts), start, -1):
            piece = " ".join(parts[start:end])
            if whole(piece.strip(_EDGES))[0].key in state["vouched"] and continues(end, False):
                return True
            # Phrases cannot be strung together, or single words from a prompt could say anything.
            if (
                not after_phrase
                and (as_words(piece).isspace() or names(state, piece))
                and continues(end, True)
            ):
                return True
        return start == len(parts)

    return continues(0, False)


def _parts(prompt: str) -> Iterator[str]:
    for word in prompt.split():
        yield from {word, word.rstrip(".,;:"), word.strip(_EDGES)}
    for quoted in _QUOTED.finditer(prompt):
        yield quoted[quoted.lastindex or 0]


def _amount(text: str) -> Decimal | None:
    try:
        return Decimal(text.replace(",", ""))
    except InvalidOperation:
        return None
