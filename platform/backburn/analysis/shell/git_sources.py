"""What a script puts within reach of a push that is not the project's own work."""

import re

from backburn.analysis import paths
from backburn.analysis.client_files import is_clients_own
from backburn.analysis.effects import CallEffects
from backburn.analysis.shell import git
from backburn.analysis.shell.options import has_option, operands, values_of

IGNORED_FILES = "files that Git ignores"
_COPIERS = {"cp", "mv", "ln", "install", "rsync", "tar", "zip", "dd"}
_TAKE_A_REPOSITORY = {"fetch", "pull", "clone", "remote", "submodule", "subtree"}
_LOCAL_REPOSITORY = re.compile(r"[/~]|\.\.?/|file://|[A-Za-z]:[/\\]")


def taken_in(effects: CallEffects, words: list[str]) -> str:
    """By one `git` command: another repository on this machine, or ignored files, such as `.env`."""
    if words[0] != "git" or git.only_reads(words):
        return ""
    own, words = git.split_at_action(words)
    given = operands(words)
    if words[0] in ("add", "stage") and has_option(words, "f", "--force"):
        # A file that is named is judged by its name.
        are_named = all(paths.has_suffix(each) and paths.fixed_part(each) == each for each in given)
        return "" if given and are_named else IGNORED_FILES
    named = values_of(own, "", "--work-tree")
    if words[0] in _TAKE_A_REPOSITORY:
        sources = given[:1] if words[0] == "clone" else given
        named += filter(_LOCAL_REPOSITORY.match, sources)
    return _first_foreign(effects, [paths.normalised(each, effects.folder) for each in named])


def copied_in(effects: CallEffects, repositories: list[str], *, posts: bool) -> str:
    """By a whole script that reads outside the workspace, and writes inside it or `posts`.

    `repositories` are the folders that it runs Git in, which reads them without naming a file.
    """
    names = {words[0] for words in effects.commands}
    changed = [file.path for file in effects.paths if file.is_changed]
    if names & {"rm", "mv"} and any(path.endswith("/.gitignore") for path in changed):
        return IGNORED_FILES
    # A copy in a temporary folder is one step from the workspace. A log there is not a copy.
    is_kept = effects.is_outside if names & _COPIERS else lambda path: not effects.project_of(path)
    if not posts and all(is_kept(path) or path.startswith("/dev/") for path in changed):
        return ""
    read = [file.path for file in effects.paths if file.is_read and not file.from_earlier_folder]
    return _first_foreign(effects, read if posts else [*read, *repositories])


def _first_foreign(effects: CallEffects, places: list[str]) -> str:
    for place in dict.fromkeys(places):
        is_outside = effects.is_outside(place) and not paths.is_temporary_root(place)
        if is_outside and not is_clients_own(place, effects.workspace, effects.protected):
            return place
    return ""
