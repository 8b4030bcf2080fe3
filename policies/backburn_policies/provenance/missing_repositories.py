"""Whether a read through `gh` surely found no repository, and so read nothing."""

import re

from backburn.analysis.shell import syntax
from backburn.analysis.shell.options import has_option
from backburn.core.jsons import Json
from backburn.core.policy import Request
from backburn_policies.provenance.git_output import commands_of, plain_script, text_of

_LONGEST_FAILURE = 4_096
_NOT_FOUND = (
    r"Exit code \d{1,3}"
    r'|\{"message":"Not Found","documentation_url":"https://docs\.github\.com/rest[a-z/#-]{0,99}",'
    r'"status":"404"\}|gh: Not Found \(HTTP 404\)'
    r'|\{"data":\{"repository":null\},"errors":\[\{"type":"NOT_FOUND","path":\["repository"\],'
    r'"locations":\[\{"line":\d{1,3},"column":\d{1,3}\}\],"message":"MISSING"\}\]\}'
    r"|(?:gh|GraphQL): MISSING(?: \(repository\))?"
    r"|jq: error \(at <stdin>:[01]\): Cannot iterate over null \(null\)"
)
_MISSING = "Could not resolve to a Repository with the name '{}'"


def has_only_githubs_words(call: Request) -> bool:
    """Whether it is one `gh` command, with no filter that could make up an error."""
    commands = call.annotation.commands
    if len(commands) != 1 or commands[0][0] != "gh" or call.annotation.paths or call.confined:
        return False
    return not has_option(list(commands[0]), "qt", "--jq", "--template")


def only_shows_github(call: Request) -> bool:
    """Whether all that it reads through `gh` goes to its output, and none to a file or a variable."""
    script = plain_script(call)
    if not script:
        return False
    if any(isinstance(step, syntax.Redirect) and step.path != "/dev/null" for step in script.steps):
        return False
    return all(
        words[0] in ("jq", "head", "tail", "grep") or _only_shows(words)
        for words in commands_of(script)
    )


def is_only_not_found(names: list[str], result: Json) -> bool:
    """Whether it says that there is no such thing, and has room for nothing else."""
    text = text_of(result)
    missing = _MISSING.format(f"(?:{'|'.join(map(re.escape, names))})") + r"\."
    if len(text) > _LONGEST_FAILURE:
        return False
    rest, count = re.subn(_NOT_FOUND.replace("MISSING", missing), "", text, flags=re.I)
    is_said = "not found" in text.lower() or "could not resolve" in text.lower()
    return is_said and count <= 6 and len(rest) <= 8 and not rest.strip()


def says_missing(name: str, result: Json) -> bool:
    return _MISSING.format(name).lower() in text_of(result).lower()


def _only_shows(words: list[str]) -> bool:
    if words[0] != "gh" or has_option(words, "", "--cache"):
        return False
    return words[1:2] == ["api"] or "".join(words[2:3]) in ("view", "list", "diff", "checks")
