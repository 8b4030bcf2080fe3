"""Which calls store what they are given, and which files a call reads or changes."""

import posixpath
import re

from backburn.analysis.calls import is_shell
from backburn.analysis.credentials.scripts import is_text_field
from backburn.core.policy import Request

_FILE_ARGUMENT = re.compile(r"(?i)(?:file_?)?path|files?|file_?(?:name|id)")
_SEARCH = re.compile(r"(?:git grep|grep|rg|ag)\s[^;&|<>`$\n]*")
_MAY_EDIT = re.compile(r"(?i)update|edit|write|patch|put|replace|set_|upload|save|modify")
_EDITS = re.compile(r"(?i)(?<![a-z])(?:multi|notebook)?(?:write|edit|patch|save|update|replace)")
_MOST_FILES = 32


def _names_a_file(request: Request) -> bool:
    return any(map(_FILE_ARGUMENT.fullmatch, request.payload))


def may_store(request: Request) -> bool:
    """A read changes nothing, and nor does a message. A `send` can also be a commit or an update."""
    facts = request.facts
    if is_shell(request):
        command = request.payload.get(facts.shell or "command")
        return not (isinstance(command, str) and _SEARCH.fullmatch(command))
    if facts.effect in ("read", "fetch"):
        return False
    if facts.effect == "send" and facts.known and not (facts.paths or facts.targets or facts.store):
        return bool(_MAY_EDIT.search(request.tool)) or _names_a_file(request)
    return True


def stores(request: Request) -> bool:
    """Like `may_store`, but a `send` or an unknown tool counts as a message unless it shows otherwise."""
    facts = request.facts
    if is_shell(request) or facts.effect != "send":
        return may_store(request)
    if facts.known:  # its `paths` are attachments
        return _names_a_file(request) and not facts.paths
    writes_a_file = _names_a_file(request) and any(map(is_text_field, request.payload))
    return writes_a_file or _EDITS.search(request.tool) is not None


def file_names(request: Request, *, changed: bool) -> list[str]:
    """The files of a call, without their folders, since two calls may spell those differently."""
    given = [
        value
        for name, value in request.payload.items()
        if isinstance(value, str) and _FILE_ARGUMENT.fullmatch(name)
    ]
    files = request.annotation.paths
    if changed:
        paths = given + [f.text for f in files if f.is_changed and not f.from_earlier_folder]
    else:
        paths = given + [file.path for file in files]
    return sorted({posixpath.basename(path)[-255:] for path in paths[:_MOST_FILES]} - {"", "."})
