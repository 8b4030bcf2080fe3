"""Brace expansion, as shells and search tools do it."""

import re

_CHOICE = re.compile(r"\{([^{},]*+,[^{}]*+)\}|\{(-?\d{1,9})\.\.(-?\d{1,9})\}")
_UNEXPANDED = re.compile(r"\{[^{}]*?(?:,|\.\.)[^{}]*+[{}]|\}[^{},]*+,[^{}]*+\}")
_MOST_WORDS, _LONGEST_WORD = 128, 1024


def braces(word: str) -> list[str] | None:
    """The words that one stands for, or None if they are too many or the form is a rare one."""
    if "{" not in word or "}" not in word:
        return [word]
    if len(word) > _LONGEST_WORD:
        return None
    done: list[str] = []
    pending = [word]
    for _ in range(2 * _MOST_WORDS):
        if not pending:
            return done
        word = pending.pop()
        if found := _CHOICE.search(word):
            choices = found[1].split(",") if found[1] else _sequence(found[2], found[3])
            if len(choices) > _MOST_WORDS or "{" in word[: found.start()]:
                return None
            pending += [
                word[: found.start()] + each + word[found.end() :] for each in choices[::-1]
            ]
        elif _UNEXPANDED.search(word):
            return None
        else:
            done.append(word)
    return None


def _sequence(first: str, last: str) -> list[str]:
    step = 1 if int(first) <= int(last) else -1
    width = max(len(first), len(last)) if re.search(r"\b0\d", f"{first} {last}") else 0
    numbers = range(int(first), int(last) + step, step)[: _MOST_WORDS + 1]
    return [str(number).zfill(width) for number in numbers]
