"""Showing text that others wrote, with nothing hidden in it."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

from markupsafe import Markup, escape

# Anything outside plain ASCII is looked at, since Unicode's categories are not in `re`.
_UNUSUAL = re.compile(r"[^\x20-\x7e\n\t\r]+|\r(?!\n)")
# Enough blank space would push what follows it out of sight.
_BLANK_RUN = re.compile(r"[ \t\r\n]{5,}")
_LOOKALIKE = re.compile("[\u0370-\u058f\uff21-\uff5a]")  # Greek, Cyrillic, Armenian, full width
_BLANK_LETTERS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\uffa0\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)


def _is_unseen(character: str) -> bool:
    return not character.isprintable() or bool(_BLANK_LETTERS.match(character))


def _spell_out(text: str, form: str) -> str:
    if text.isascii() and text.isprintable():
        return text

    def spell(run: re.Match[str]) -> str:
        pieces, marks = [], 0
        for character in run[0]:
            # A pile of accents would blot out what is around it.
            marks = marks + 1 if unicodedata.category(character)[0] == "M" else 0
            pieces.append(
                form.format(ord(character)) if marks > 3 or _is_unseen(character) else character
            )
        return "".join(pieces)

    return _UNUSUAL.sub(spell, text)


def _count_blank(run: re.Match[str]) -> str:
    lines = run[0].count("\n")
    if lines >= 5:
        return f'<span class="unseen">{lines} line breaks</span>\n'
    return run[0] if len(run[0]) < 100 else f'<span class="unseen">{len(run[0])} spaces</span>'


def _marked(text: str) -> str:
    html = _spell_out(str(escape(text)), '<span class="unseen">U+{:04X}</span>')
    return _BLANK_RUN.sub(_count_blank, html)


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
    marked = map(_marked, pieces)
    return Markup(
        "".join(f"<mark>{piece}</mark>" if n % 2 else piece for n, piece in enumerate(marked))
    )


def mixed_words(text: str) -> list[str]:
    """The first few words that mix Latin with an alphabet whose letters can pass for it."""
    if not _LOOKALIKE.search(text):
        return []
    mixed = (
        word for word in text.split() if _LOOKALIKE.search(word) and re.search("[A-Za-z]", word)
    )
    return [word[:200] for word in islice(mixed, 20)]
