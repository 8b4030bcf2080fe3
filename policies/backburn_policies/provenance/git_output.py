"""What can be believed of the output of `git` and `gh`.

An agent can print anything, so output counts only if no other part of its script could have written it.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from backburn.analysis.repositories import repository_at
from backburn.analysis.shell import syntax
from backburn.analysis.shell.interpreters import SHELL_CALL
from backburn.analysis.shell.options import has_option, operands
from backburn.analysis.unknown import UNKNOWN
from backburn.core import jsons
from backburn.core.json_paths import values_at
from backburn.core.jsons import Json
from backburn.core.policy import Request

_LONGEST_SCRIPT, _LONGEST_OUTPUT = 32_768, 65_536
_KEEPS_LINES = re.compile(r"(?:head|tail)(?: -(?:n ?)?\d++)?")
_MOVES_OUTPUT = re.compile(r"[<>]&(?!1\b)|<\(")
_COMMIT_OPTIONS = set("-A -u --all -- -a -m -am -q -s -n --amend --no-edit --no-verify".split())
_OPTIONS = r"(?: -[uv]| --(?:set-upstream|no-verify|force-with-lease|prune|rebase|ff-only))*+"
_NAME = r"\w[\w.-]*+"
# Each kind of command that says where a remote is, with the line in which it says so.
_TELLERS = {
    "push": (rf"git (?:-C \S++ )?push(?:{_OPTIONS}(?: \w[\w./:-]*+)?)*+", r"To (\S++)"),
    "fetch": (
        rf"git (?:fetch|pull){_OPTIONS} (?P<remote>{_NAME})(?: \w[\w./-]*+)*+{_OPTIONS}",
        r"From (\S++)",
    ),
    "list": (r"git remote (?:-v|--verbose)", r"origin\t(\S++) \(push\)"),
    "url": (rf"git remote get-url (?P<remote>{_NAME})", r"(\S++)"),
    "clone": (
        r"git clone(?: --depth[ =]\d++)? (?P<url>\w\S*+)(?: (?P<folder>[\w./~][\w./-]*+))?",
        r"Cloning into '()[^']++'\.\.\.",
    ),
    "post": (
        r"(?s)gh (?:pr|issue) (?:create|comment|edit)(?: .*)?",
        r"(https://github\.com/[\w-]++/[\w.-]++)/(?:pull|issues)/\d++(?:#[\w-]++)?",
    ),
    "view": (
        r"gh repo view --json nameWithOwner(?: (?:-q|--jq) \.nameWithOwner)?",
        r'(?:\{"nameWithOwner":")?([\w-]++/[\w.-]++)(?:"\})?',
    ),
}
_TELLING_VERBS = {
    "git": frozenset({"push", "fetch", "pull", "remote", "clone"}),
    "gh": frozenset({"create", "comment", "edit", "repo"}),
}
_OTHER_REMOTE = re.compile(rf"(?m)^(?!origin\t){_NAME}\t\S++ \(fetch\)")
# After these, a command has not said where it went, or has shown a file's name, which can be any text.
_DOUBT = re.compile(
    r"(?im)^(?:fatal|error|warning):|^Everything up-to-date|^Fetching submodule|ignored by"
)


class Teller(NamedTuple):
    """A command whose output will say which repository a remote is."""

    kind: str
    parts: dict[str, str]
    """Its `remote`, or a clone's `url` and `folder`, if it gives them."""


def tellers_in(call: Request) -> list[Teller]:
    """None at all, if anything else in its script could print their lines."""
    if not any(map(_may_tell, call.annotation.commands)):  # parsing it again is costly
        return []
    script = plain_script(call)
    if not script or any(isinstance(step, syntax.Redirect) for step in script.steps):
        return []
    if _MOVES_OUTPUT.search(script.text):
        return []
    commands = commands_of(script)
    tellers, has_filter, commits = [], False, False
    for words in commands[1:] if commands and commands[0][0] == "cd" else commands:
        if teller := _as_teller(words):
            tellers.append(teller)
        elif _KEEPS_LINES.fullmatch(" ".join(words)):
            has_filter = True
        elif _only_commits(words):
            commits = True
        else:
            return []
    kinds = {teller.kind for teller in tellers}
    # A push first prints what its hook does, which often runs the project's own tests.
    if "push" in kinds and any(words[0] == "head" for words in commands):
        return []
    # A filter could cut away both the true line and the warning around a false one.
    if len(kinds) < len(tellers) or (has_filter and commits):
        return []
    if kinds & {"url", "view", "clone"}:  # their lines have nothing to tell them from others'
        return tellers if len(tellers) == 1 and not commits else []
    # An error repeats an argument, line breaks and all.
    said = "\n".join([script.text, *map(" ".join, commands)])
    return [
        each for each in tellers if not any(map(repository_at, _pattern(each.kind).findall(said)))
    ]


def repository_told(kind: str, result: Json) -> str | None:
    """Empty for a clone, whose output says only that it took place. None if it does not say."""
    text = text_of(result)
    if len(text) > _LONGEST_OUTPUT or _DOUBT.search(text):
        return None
    lines = map(_pattern(kind).fullmatch, re.split(r"\r?\n", text))
    addresses = {line[1] for line in lines if line}
    if len(addresses) != 1:
        return None
    if kind == "clone":
        return ""
    address = addresses.pop()
    return repository_at(f"github.com:{address}" if kind == "view" else address) or None


def names_another_remote(words: Sequence[str]) -> bool:
    """Whether it fetches from a remote other than origin."""
    if words[0] != "git" or "".join(words[1:2]) not in ("fetch", "pull"):
        return False
    remote = "".join(operands(list(words), ("--depth",))[1:2])
    return remote != "origin" and bool(re.fullmatch(_NAME, remote))


def lists_another_remote(result: Json) -> bool:
    """As `git remote -v` does. This can only add a hold, so it need not be believed."""
    return any(" (fetch)" in text and _OTHER_REMOTE.search(text) for text in jsons.strings(result))


def _may_tell(words: Sequence[str]) -> bool:
    return not _TELLING_VERBS.get(words[0], frozenset()).isdisjoint(words[1:4])


def _pattern(kind: str) -> re.Pattern[str]:
    return re.compile(_TELLERS[kind][1])


def text_of(result: Json) -> str:
    return "\n".join(value for value in values_at(result, "*") if value and isinstance(value, str))


def plain_script(call: Request) -> syntax.Script | None:
    """Its script, if each word of it is known and it sets no variable."""
    given = call.payload.get(call.facts.shell)
    if isinstance(given, list) and len(given) == 3 and all(isinstance(w, str) for w in given):
        given = given[2] if SHELL_CALL.fullmatch(" ".join(given[:2])) else None
    if not isinstance(given, str) or len(given) > _LONGEST_SCRIPT or call.confined:
        return None
    if "unresolved" in call.annotation.effects:
        return None
    script = syntax.parse(given)
    return script if script.is_whole and all(map(_is_plain, script.steps)) else None


def _is_plain(step: object) -> bool:
    if not isinstance(step, syntax.Command):
        return isinstance(step, syntax.Redirect)
    if step.is_captured:  # only as a long message is given
        return step.words == ["cat"] and step.document is not None and not step.document[1]
    return bool(step.words) and not step.document and UNKNOWN not in "".join(step.words)


def commands_of(script: syntax.Script) -> list[list[str]]:
    commands = (step for step in script.steps if isinstance(step, syntax.Command))
    return [command.words for command in commands if not command.is_captured]


def _as_teller(words: list[str]) -> Teller | None:
    if words[0] == "gh" and has_option(words, "", "--dry-run"):  # it prints the text
        return None
    for kind, (command, _) in _TELLERS.items():
        if found := re.fullmatch(command, " ".join(words)):
            return Teller(kind, found.groupdict(""))
    return None


def _only_commits(words: list[str]) -> bool:
    if words[:2] not in (["git", "add"], ["git", "commit"]):
        return False
    given = [word for before, word in pairwise(words) if before not in ("-m", "-am")]
    # A glob may match a file whose name is an option.
    return all(word in _COMMIT_OPTIONS or not re.match(r"[-*?\[]", word) for word in given)
