"""What can be told of a package or a project's module, whose code is not read: its names."""

import re

from backburn.analysis.inline.actions import Actions, Argument
from backburn.analysis.inline.language import Call
from backburn.analysis.inline.values import LIBRARY, Items, elements
from backburn.analysis.unknown import UNKNOWN

# Text that some libraries turn into a call: a YAML tag, a template's escape, or a function's name.
_NAMES_CODE = re.compile(
    r"!!python/|__(?:globals|import|subclasses|builtins)__|^(?:ext://)?(?:os|subprocess|builtins|shutil)[.:]\w+$"
)
_DESTROYS = re.compile(
    r"(?i)(?:delete|destroy|purge|wipe|erase)_?"
    r"(?:all|many|one|objects?|bucket|table|collection|index|namespace|database|repo\w*)?"
    r"|drop_?(?:all|tables?|database|collection|index(?:es)?|schema)|flush_?(?:all|db)|(?:send2)?trash|rimraf"
    r"|(?:remove|emptydir)sync|emptydir|rm|(?:rm|remove)_?tree\w*"
)
_SENDS = re.compile(
    r"(?i)upload\w*|publish|deploy|push_to_hub|put_?object\w*|create_?gist"
    r"|(?:send|(?:chat_)?post)_?(?:e?mail|message|sms)\w*"
)
_READS_SECRETS = re.compile(
    r"(?i)\w*dotenv\w*|get_?(?:password|secret|credential|(?:access_?|auth_?)?token)s?(?:_?value)?"
)
_NEEDS_A_READABLE_ARGUMENT = re.compile(
    r"(?i)goto|navigate|fetch|download\w*|urlopen|\w*_url|post|request|unsafe_load\w*|popen"
    r"|exec[a-z]{0,5}(?<!execute)|eval|system|shell|spawn\w*|run_?(?:command|cmd|shell|process)"
)
_ONLY_COMPUTES = re.compile(r"library\.(?:numpy|scipy|torch|jax)\.delete")


def check_module(actions: Actions, name: str) -> None:
    """Importing it runs it, and one that is named by its path is a file that is read."""
    actions.imports_a_library |= name.startswith(LIBRARY)
    if re.match(r"library\.backburn(?:_\w+)?(?:\.|$)", name):
        actions.found.add("tamper")
    elif name.startswith("unbound."):
        actions.doubt()
    elif name == "library.dotenv/config":
        actions.found.add("read_secrets")
    elif file := re.fullmatch(r"library\.(?:file://)?((?:[./~]|\w:).*)", name, re.S):
        actions.read.append(file[1])


def check_call(actions: Actions, call: Call) -> None:
    name = call.name.removesuffix("()").rpartition(".")[2]
    if name == "drop" and not (call.given or call.keywords):  # with some, it is a table's column
        actions.found.add("destroy")
    if any(map(_READS_SECRETS.fullmatch, call.name.split("."))):
        actions.found.add("read_secrets")
    target = "".join(call.texts(0)) if call.given else ""
    # A path on a test client's own application has no other host in it.
    is_local = "TestClient()" in call.name and re.match(r"/\w", target)
    if UNKNOWN in target and _NEEDS_A_READABLE_ARGUMENT.fullmatch(name) and not is_local:
        actions.doubt()
    for keyword, values in [*(("", each) for each in call.given), *call.keywords.items()]:
        given = [each for each in values if isinstance(each, str)]
        for items in (each for each in values if isinstance(each, Items)):
            words = [each for each in elements((items,)) if isinstance(each, str)]
            given += [*words, " ".join(words)]
            actions.word_lists.append(words)
        actions.arguments += [Argument(name, keyword, each) for each in given]


def check_names(actions: Actions, called: set[str]) -> None:
    """For code that calls a library. Any function that it calls may be that library's."""
    names = {each.rpartition(".")[2] for each in called if not _ONLY_COMPUTES.fullmatch(each)}
    if any(map(_NAMES_CODE.search, actions.texts)):
        actions.doubt()
    if any(map(_DESTROYS.fullmatch, names)):
        actions.found.add("destroy")
    if any(map(_SENDS.fullmatch, names)):
        actions.found.add("upload")
