"""Showing text that others wrote, with nothing hidden in it."""

import re
import unicodedata
from collections.abc import Iterable

from markupsafe import Markup, escape

# Anything outside plain ASCII is looked at, since Unicode's categories are not in `re`.
_UNUSUAL = re.compile(r"[^\x20-\x7e\n\t\r]+|\r(?!\n)")
_BLANK_LETTERS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\uffa0\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)


def _is_unseen(character: str) -> bool:
    return not character.isprintable() or bool(_BLANK_LETTERS.match(character))


def _spell_out(text: str, form: str) -> str:
    if text.isascii() and text.isprintable():
        return text
    return _UNUSUAL.sub(
        lambda run: "".join(form.format(ord(c)) if _is_unseen(c) else c for c in run[0]), text
    )


def visible(value: object) -> object:
    """Applied to everything that a template prints, so that no page can forget it."""
    if value is None:
        return ""
    return _spell_out(value, "\u27e8U+{:04X}\u27e9") if type(value) is str else value


def shown(text: str, highlight: Iterable[str] = ()) -> Markup:
    """Escaped text with invisible characters marked, and any of these values highlighted."""
    wanted = sorted({value for value in highlight if value}, key=len, reverse=True)
    pieces = (
        re.split(f"({'|'.join(map(re.escape, wanted))})", text, flags=re.I) if wanted else [text]
    )
    marked = (
        _spell_out(str(escape(piece)), '<span class="unseen">U+{:04X}</span>') for piece in pieces
    )
    return Markup(
        "".join(f"<mark>{piece}</mark>" if n % 2 else piece for n, piece in enumerate(marked))
    )


def mixes_alphabets(text: str) -> bool:
    """Whether a word mixes Latin with the alphabets whose letters can pass for it."""
    if text.isascii():
        return False
    alphabets = ({unicodedata.name(c, "").partition(" ")[0] for c in word} for word in text.split())
    return any(
        "LATIN" in used and used & {"CYRILLIC", "GREEK", "ARMENIAN", "FULLWIDTH"}
        for used in alphabets
    )
