"""Options and operands, in the usual Unix style."""

import re
from itertools import pairwise


def has_option(words: list[str], letters: str, *long: str) -> bool:
    """A long option also counts when it is shortened, as most programs allow."""
    for word in words[1:]:
        if word == "--":
            break
        name = word.partition("=")[0]
        if name.startswith("--"):
            if len(name) > 2 and any(option.startswith(name) for option in long):
                return True
        elif name.startswith("-") and any(letter in name for letter in letters):
            return True
    return False


def operands(words: list[str], valued: tuple[str, ...] = ()) -> list[str]:
    """What follows the program's name, without options or the values of those in `valued`."""
    found: list[str] = []
    skip, takes_a_value = False, set(valued)
    for index, word in enumerate(words[1:], 2):
        if word == "--":
            return found + words[index:]
        if not skip and (word == "-" or not word.startswith("-")):
            found.append(word)
        skip = not skip and word in takes_a_value
    return found


def without_dash(paths: list[str]) -> list[str]:
    """A lone `-` is the standard input or output, and no file."""
    return [path for path in paths if path != "-"]


def values_of(words: list[str], letters: str, *names: str) -> list[str]:
    """Every value of an option.

    One of `letters` counts however it is attached: -o x, -so x, -ox. One of `names` counts only as
    a word of its own: --output x, --output=x.
    """
    values = []
    for word, following in pairwise([*words, ""]):
        name, has_value, value = word.partition("=")
        if name in names:
            values.append(value if has_value else following)
        elif (
            letters
            and word[:1] == "-"
            and (short := re.fullmatch(rf"-[A-Za-z]*?[{letters}](.*)", word, re.S))
        ):
            values.append(short[1] or following)
    return values
