"""From the actions of inline code to a call's effects."""

import re

from backburn.analysis import paths
from backburn.analysis.effects import CallEffects
from backburn.analysis.inline.actions import Actions, Argument, Started
from backburn.analysis.shell import arguments, code, environment, guesses, unknown, verbs
from backburn.analysis.shell.addresses import is_host, urls_in
from backburn.analysis.shell.sites import Reader, Site
from backburn.analysis.shell.syntax import Command
from backburn.analysis.unknown import UNKNOWN, as_if_known

_WRITING_FUNCTION = re.compile(
    r"(?i)save\w*|write\w*|dump|export\w*|to_?[a-z]+|imwrite|\w*FileHandler"
)
_READING_FUNCTION = re.compile(r"(?i)\w*(?:load|read|parse|check|lint|valid|compile)\w*")
# What code might test a file's name for, to pick out a secret.
_PART_OF_A_SECRET = re.compile(
    r"(?i)\.?(?:env|pem|secrets?|cred(?:s|entials?)?|(?:npm|net|pypi)rc)\.?|\.key|id_(?:rsa|ed\w*|ecdsa)?"
)
_START_OF_A_URL = re.compile(r"(?:https?|ftp|wss?):?/{0,2}|\S*(?:^|[}\0]|%s)://\S*")


def inside(site: Site) -> Site:
    """A program that the code starts does not get the code's own text as its input."""
    return Site(site.frame, Command([], site.command.position), site.wrappers + 1)


def apply(reader: Reader, actions: Actions, site: Site) -> None:
    effects, inner = reader.effects, inside(site)
    effects.add(*actions.found - {"upload"})
    if "upload" in actions.found:
        effects.send([])
    _enter(effects, actions)
    _use_files(effects, actions)
    for name in actions.variables_read:
        if UNKNOWN in name or "*" in name or environment.is_secret(name):
            effects.read_secret_variables()
    for name, value in actions.variables_set:
        reader.assign(name, value, inner)
        if UNKNOWN in name or (UNKNOWN in value and actions.started):
            actions.doubt()
    changed_before = len(effects.changed)
    for started in actions.started:
        _start(reader, started, inner)
        if actions.read and UNKNOWN in "".join(started.command):  # a file may hold any address
            actions.doubt()
    for text in dict.fromkeys(actions.inputs):
        arguments.examine_input(effects, text)
    changed = {*actions.written, *effects.changed[changed_before:]}
    if any(_may_find_the_guard(effects, path) for path in changed):
        actions.doubt()
    for text in dict.fromkeys(actions.texts):
        _examine_text(effects, text, is_used_unseen=actions.calls_a_library)
    if actions.calls_a_library:
        _examine_library_use(reader, actions, inner)


def _use_files(effects: CallEffects, actions: Actions) -> None:
    read = dict.fromkeys(actions.read)
    effects.read(*read)
    effects.write(*dict.fromkeys(actions.written))
    effects.touch(*map(as_if_known, actions.listed), changes=False, reads=False)
    # Unlike the shell's, a wildcard in code matches hidden files, and the code may pick among them.
    searched = {path.partition("*")[0] or "." for path in read if re.search(r"(?:^|/)\*", path)}
    places = (paths.normalised(folder, effects.folder) for folder in searched)
    if any(paths.holds_secrets(place, effects.protected) for place in places):
        effects.add("read_secrets")
    takes_any_name = any(path.endswith("*") for path in read)
    if takes_any_name and any(map(_PART_OF_A_SECRET.fullmatch, actions.texts)):
        effects.add("read_secrets")


def _examine_library_use(reader: Reader, actions: Actions, site: Site) -> None:
    effects = reader.effects
    for argument in dict.fromkeys(actions.arguments):
        _examine_argument(reader, argument, site)
    for words in actions.word_lists:
        # As in `main(["upload", "a.whl"])`. A list of data seldom starts with a verb.
        if words[1:] and verbs.is_destructive(words[0]):
            effects.add("destroy")
        if words[1:] and verbs.sends(words[:1]):
            effects.send([])
    variables = [each.value for each in actions.arguments if re.fullmatch(r"[A-Z_]+", each.value)]
    settings = [name for name in actions.settings_read if name != "token"]
    if any(map(environment.is_secret, [*settings, *variables])):
        effects.add("read_secrets")
    # The pieces of an address, put together in a way that is not followed.
    pieces = {text for text in actions.texts if len(text) < 256}
    has_start = any(map(_START_OF_A_URL.fullmatch, pieces))
    if has_start and any(is_host(text.strip(":/").partition("/")[0]) for text in pieces):
        actions.doubt()


def _may_find_the_guard(effects: CallEffects, path: str) -> bool:
    """Unlike the shell's, a wildcard in code may match a hidden folder."""
    wild = re.match(r"(?:\./)*(?:\*+/)+", path)
    hidden = (".claude", ".codex", ".git")
    return bool(
        wild and any(effects.is_delicate(f"{each}/{path[wild.end() :]}") for each in hidden)
    )


def _enter(effects: CallEffects, actions: Actions) -> None:
    """Order is not tracked, so each path is judged from both folders. A loop could climb any way up."""
    folders = list(dict.fromkeys(actions.entered))
    if len(folders) > 1 or any(".." in each.split("/") for each in folders):
        actions.doubt()
    for folder in folders[:1]:
        effects.stays_possible(effects.folder)
        effects.enter(folder)


def _start(reader: Reader, started: Started, site: Site) -> None:
    effects, folder = reader.effects, reader.effects.folder
    if reader.budget.is_spent:
        effects.leave_unread()
        return
    if started.folder:
        effects.enter(started.folder)
    if isinstance(started.command, str):
        reader.script(started.command, site)
    else:
        reader.run(started.command, site)
    effects.move_to(folder)


def _examine_text(effects: CallEffects, text: str, *, is_used_unseen: bool) -> None:
    """Where each use of a text is known, the rest is only data, as what `echo` prints is."""
    is_one_word = len(text) < 4096 and not re.search(r"\s", text)
    if is_one_word and environment.GUARD_WORD.match(text):
        effects.add("tamper")
    if is_used_unseen or is_one_word:
        code.look_for_guard(effects, text)
    if not is_used_unseen:
        return
    code.examine(effects, text)
    if UNKNOWN in text and urls_in(text):
        effects.add("unresolved")
    is_path = is_one_word and ("/" in text or text.startswith(".")) and "://" not in text
    if is_path and paths.is_secret(paths.normalised(text, effects.folder)):
        effects.add("read_secrets")


def _examine_argument(reader: Reader, argument: Argument, site: Site) -> None:
    """As for an argument of a program that is not known."""
    effects, (function, keyword, value) = reader.effects, argument
    if value == UNKNOWN:
        return
    arguments.examine_value(effects, f"--{keyword}" if keyword else "", value)
    if " " in value and guesses.is_plainly_a_script(value.partition("\n")[0].partition(" ")[0]):
        unknown.guess_script(reader, as_if_known(value), site)
    is_path = len(value) < 4096 and re.match(r"[~/.]|[\w.-]+/", value) and "\n" not in value
    if not is_path or _READING_FUNCTION.fullmatch(function):
        return
    if _WRITING_FUNCTION.fullmatch(function) or effects.is_delicate(as_if_known(value)):
        effects.write(as_if_known(value))
