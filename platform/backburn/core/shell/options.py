"""Options and operands, in the usual Unix style."""

import re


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
    skip = False
    for index, word in enumerate(words[1:], 2):
        if word == "--":
            return found + words[index:]
        if not skip and (word == "-" or not word.startswith("-")):
            found.append(word)
        skip = not skip and word in valued
    return found


def value_of(words: list[str], *names: str) -> str | None:
    for word, following in zip(words, [*words[1:], None], strict=True):
        name, has_value, value = word.partition("=")
        if name in names:
            return value if has_value else following
    return None


def values_of(words: list[str], letters: str, *long: str) -> list[str]:
    """Every value of an option, however it is attached: -o x, -so x, -ox, --output=x."""
    form = re.compile(rf"-[A-Za-z]*?[{letters}](.*)|(?:{'|'.join(long)})(?:=(.*))?", re.S)
    return [
        found[1] or found[2] or following
        for word, following in zip(words, [*words[1:], ""], strict=True)
        if (found := form.fullmatch(word))
    ]
