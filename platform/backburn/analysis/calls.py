"""From a call to its effects, whether its tool is a shell or names files and repositories itself.

Policies read the result on `request.annotation`.
"""

import posixpath
import re
import shlex
from functools import partial

from backburn.analysis import paths
from backburn.analysis.credentials import MARKER
from backburn.analysis.credentials.scripts import is_text_field
from backburn.analysis.effects import CallEffects
from backburn.analysis.powershell import either
from backburn.analysis.powershell.statements import as_bash
from backburn.analysis.shell import files
from backburn.analysis.shell.analysis import effects_of_script
from backburn.analysis.shell.guesses import name_of
from backburn.analysis.shell.interpreters import SHELLS
from backburn.analysis.shell.opening import opening_folder
from backburn.analysis.unknown import UNKNOWN
from backburn.core import jsons
from backburn.core.catalogue import Sandbox
from backburn.core.json_paths import joined_at, values_at
from backburn.core.jsons import Json
from backburn.core.policy import Request

_SHELL_TOOLS = set("bash shell run_shell_command exec_command shell_command local_shell".split())
_OTHER_SHELL_TOOLS = {"powershell", "pwsh"}
# Each starts a new shell for every call, or says where that call starts.
_CLIENTS_SHELLS = set("Bash run_shell_command exec_command shell_command local_shell".split())
_SHOW_FILES = set("cat head tail sed grep rg jq wc ls nl diff echo printf cd true test [".split())
_GIT_SHOWS_FILES = {"add", "commit", "diff", "log", "show", "status"}
_FOLDER_ARGUMENTS = ("workdir", "dir_path", "directory", "cwd")
_GLOB_ARGUMENTS = ("glob", "include", "include_pattern")
_LISTING_TOOL = re.compile(r"(?i)(?:^|_)(?:glob|ls|list|tree)(?:_|$)")
_REPOSITORY_QUALIFIER = re.compile(r"(?<!\S)repo:([\w.-]+/[\w.-]+)")


def is_shell(request: Request) -> bool:
    name = _own_name(request)
    return bool(request.facts.shell) or name in _SHELL_TOOLS or name in _OTHER_SHELL_TOOLS


def is_in_sandbox(request: Request) -> bool:
    """Whether it is a command or a file tool that acts there, while a policy judges what leaves.

    An MCP server's tool, or one that the catalogue calls a `send`, may act on another machine.
    """
    if not (request.confined and request.is_network_judged):
        return False
    facts = request.facts
    if facts.known and facts.effect not in ("read", "write"):
        return False
    if _is_from_server(request):
        return False
    return bool(facts.paths) or is_shell(request)


def _is_from_server(request: Request) -> bool:
    return request.tool.startswith("mcp_") or "__" in request.tool


def is_contained(request: Request) -> bool:
    """Whether it is a command in the sandbox, whose real requests are judged in place of its text."""
    return is_in_sandbox(request) and is_shell(request)


def _sandbox_of(request: Request) -> Sandbox | None:
    return request.sandbox if is_in_sandbox(request) else None


def _own_name(request: Request) -> str:
    return request.tool.rpartition("__")[2].lower()


def folders_of(request: Request) -> tuple[str, str]:
    """The workspace, and the folder from which the call's relative paths start."""
    workspace = paths.normalised(request.workspace) if request.workspace else ""
    return workspace, paths.normalised(request.cwd, workspace) if request.cwd else workspace


def effects_of(request: Request) -> CallEffects:
    return _of_shell_call(request) if is_shell(request) else _of_other_call(request)


def _of_shell_call(request: Request) -> CallEffects:
    arguments = request.payload
    # The tool reads only one of these arguments, and a second must not hide that one.
    names = dict.fromkeys((request.facts.shell or "command", "command", "cmd"))
    scripts = [_script(arguments[name]) for name in names if arguments.get(name)]
    given = (arguments.get(name) for name in _FOLDER_ARGUMENTS)
    folders = sorted({each for each in given if each and isinstance(each, str)})
    script = "\n".join(scripts)
    shell = "pwsh" if _own_name(request) in _OTHER_SHELL_TOOLS else arguments.get("shell")
    names_a_shell = isinstance(shell, str) and shell and request.facts.shell != "shell"
    is_windows = _at_start(request, only_reads=False).is_on_windows
    if names_a_shell:
        script = _for_shell(shell, script, is_windows=is_windows)
    # Masking checks that it hides nothing from a script, except in arguments named as documents are.
    may_be_hidden = is_text_field(request.facts.shell or "") and MARKER.search(script)
    if len(scripts) != 1 or len(folders) > 1 or may_be_hidden:
        script += f"\n{UNKNOWN}"
    folder = "".join(folders[:1])
    may_be_powershell = not names_a_shell and (is_windows or either.CMDLET.search(script))
    read = _of_either_shell if may_be_powershell else _of_script
    effects = read(request, script, folder, only_reads=False)
    if "tamper" in effects.found and _only_shows_files(effects):
        return read(request, script, folder, only_reads=True)
    return effects


def _for_shell(shell: str, script: str, *, is_windows: bool) -> str:
    """The bash that would do what the script does in that shell."""
    name = name_of(shell.replace("\\", "/"))
    if name in SHELLS:
        return script
    if name in _OTHER_SHELL_TOOLS:
        return as_bash(script, is_windows=is_windows) or shlex.join([name, "-c", script])
    return shlex.join([shell, "-c", script]) + '\n"$unknown"'


def _of_either_shell(
    request: Request, script: str, folder: str, *, only_reads: bool
) -> CallEffects:
    """The call does not say which shell runs it, so it has the effects of both."""
    read = partial(_of_script, request, folder=folder, only_reads=only_reads)
    effects = read(script)
    if translated := as_bash(script, is_windows=effects.is_on_windows):
        if "unresolved" in effects.found or not either.covers(effects, read(translated)):
            return read(f"(\n{translated}\n)\n{script}", is_powershell_read=True)
    elif effects.is_on_windows and "unresolved" not in effects.found:
        rough = either.roughly_as_bash(script)
        if either.may_do_more(effects, effects if rough == script else read(rough)):
            effects.add("unresolved")
    return effects


def _at_start(request: Request, *, only_reads: bool) -> CallEffects:
    workspace, cwd = folders_of(request)
    return CallEffects(
        workspace,
        request.protected,
        workspace_folders=request.tuning.workspace_folders,
        folder=cwd,
        sandbox=_sandbox_of(request),
        may_read_settings=only_reads,
    )


def _of_script(
    request: Request,
    script: str,
    folder: str,
    *,
    only_reads: bool,
    is_powershell_read: bool = False,
) -> CallEffects:
    effects = _at_start(request, only_reads=only_reads)
    effects.keeps_folder = _keeps_folder_unseen(request)
    if folder:
        effects.change_folder(folder)
    elif opening := opening_folder(script):
        target = paths.normalised(opening, effects.folder)
        effects.opening_folder = target if target != effects.folder else ""
    return effects_of_script(script, effects, is_powershell_read=is_powershell_read)


def _keeps_folder_unseen(request: Request) -> bool:
    """Whether its shell may outlive the call, so that the next one starts elsewhere than it says."""
    if request.tool in _CLIENTS_SHELLS:
        return False
    return not request.cwd or _is_from_server(request) or request.tool == "write_stdin"


def _only_shows_files(effects: CallEffects) -> bool:
    """Whether each of its programs changes only the files that it is seen to change."""
    return "unresolved" not in effects.found and all(
        words[0] in _SHOW_FILES or (words[0] == "git" and "".join(words[1:2]) in _GIT_SHOWS_FILES)
        for words in effects.commands
    )


def _script(given: Json) -> str:
    if isinstance(given, list) and all(isinstance(word, str) for word in given):
        return shlex.join(given)
    return given if isinstance(given, str) else UNKNOWN


def _of_other_call(request: Request) -> CallEffects:
    arguments, facts = request.payload, request.facts
    effects = _of_paths(request) if facts.paths else CallEffects()
    if facts.effect == "destroy":
        effects.add("destroy")
    repository = arguments.get("repo")
    if facts.effect not in ("read", "fetch") and isinstance(repository, str):
        owner = f"{arguments['owner']}/" if "owner" in arguments else ""
        effects.repositories.append(owner + repository)
        for branch in values_at(arguments, "branch"):
            effects.branches.append(str(branch).removeprefix("refs/heads/"))
    return effects


def _of_paths(request: Request) -> CallEffects:
    arguments, facts = request.payload, request.facts
    only_reads = facts.effect == "read"
    effects = _at_start(request, only_reads=only_reads)
    reads = only_reads or facts.effect == "send"  # as a mail does its attachment
    deep = not _LISTING_TOOL.search(request.tool)
    named: list[str] = []
    globs: list[str] = []
    for name in facts.paths:
        for value in map(str, values_at(arguments, name)):
            if only_reads and name in _GLOB_ARGUMENTS:
                globs += files.globs_in(value[:4096])
            else:
                named += files.patched_files(value) or [value]
    if only_reads and not named:
        named = ["."]  # a search starts where the call does
    for path in named:
        effects.touch(path[:4096], changes=not only_reads, reads=reads, deep=deep)
    for glob in globs:
        effects.read(posixpath.join(named[0][:4096], glob))
        effects.read(glob, deep=deep)
    return effects


def repositories_read_by(call: Request, effects: CallEffects) -> list[str]:
    """In lower case, and without the workspace's own, which a command that names none reads."""
    facts = call.facts
    if facts.shell:
        return ["" if name == "*" else name.lower() for name in effects.repositories_read if name]
    if facts.effect != "read" and facts.known:
        return []
    names = joined_at(call.payload, facts.repository) if facts.repository else []
    for text in jsons.strings(call.payload) if facts.across_repositories else ():
        names += _REPOSITORY_QUALIFIER.findall(text)
    return [name.lower() for name in names]
