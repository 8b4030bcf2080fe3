"""A script's `git` and `gh` commands in order: where each push or post goes, and from which branch."""

import re
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from backburn.analysis import paths
from backburn.analysis.effects import CallEffects
from backburn.analysis.shell import gh, git, git_changes, git_sources
from backburn.analysis.shell.grammar import tree_of
from backburn.analysis.shell.interpreters import SHELL_CALL
from backburn.analysis.shell.options import operands
from backburn.analysis.shell.places import walk
from backburn.analysis.shell.sites import Frame, Site
from backburn.analysis.unknown import UNKNOWN
from backburn.core.annotation import (
    ANY_REMOTE,
    CallEffect,
    GitActions,
    GitPush,
    Post,
    PushedRef,
    Switch,
)

_SENDING: frozenset[CallEffect] = frozenset({"push", "network", "upload"})
_MOST_STEPS = 64
_PLAIN_OPTION = re.compile(
    r"-[uqvnfd46]+|--(?:set-upstream|quiet|verbose|dry-run|porcelain|atomic|(?:no-)?(?:progress|verify)"
    r"|no-(?:follow-)?tags|delete|force(?:-if-includes|-with-lease(?:=.*)?)?)"
)
_TRANSPARENT = ("git", "gh", "timeout", "time", "command", "nice")
_REPEATS = re.compile(r"\(\s*+\)|\b(?:function|done)\b")
_HIDES_ERRORS = re.compile(r"[2&]>(?!&1)|>\s*+[^\s>]++\s++2>&1|>&\s*+[^\d\s]")
_DEFINES = re.compile(r"\(\s*+\)\s*+[{(]|\bfunction\s++\S++\s*+\{")
_REDEFINES_GIT = re.compile(r"""\bgit['"]?\s*+\(|\b(?:function|alias)\s++['"]?git\b|\bhash -""")
_ROUTING_VARIABLE = re.compile(
    r"(?:GIT|GH)_(?!AUTHOR_|COMMITTER_|(?:SEQUENCE_)?EDITOR$|PAGER$|TERMINAL_PROMPT$|TRACE|PROMPT_|NO_UP)"
    r"|(?:HOME|XDG_CONFIG_HOME|GITHUB_TOKEN|(?i:(?:https?|all)_proxy))$"
)


class _Step(NamedTuple):
    site: Site
    switch: Switch


class GitSteps:
    def __init__(self, effects: CallEffects) -> None:
        self._effects = effects
        self._pushes: list[tuple[Site, GitPush]] = []
        self._posts: list[Post] = []
        self._switches: list[_Step] = []
        self._worktrees: list[tuple[str, str]] = []
        self._tags: list[str] = []
        self._changed_remotes: list[str] = []
        self._folders: list[str] = []
        self._brought_in = ""
        self._makes_repository = self._adds_submodule = self._is_redirected = False
        self._may_end_early = False
        """Before its last switch, the script runs something that could end it, as `exit` does."""
        # What the pushes and posts do is kept apart until the end, to learn what the rest does.
        self._own_effects: set[CallEffect] = set()
        self._is_blind = False
        self._may_split = cache(_may_split)

    def run(self, words: list[str], site: Site) -> None:
        effects = self._effects
        had, was_blind = set(effects.found), effects.sends_blind
        (git.git if words[0] == "git" else gh.gh)(effects, words)
        own = git.split_at_action(words)[0] if words[0] == "git" else words[:1]
        is_here = _is_direct(site) and git.only_chooses_folder(own)
        is_sure = is_here and set(effects.other_folders) <= {effects.folder}
        folder = (effects.folder or ".") if is_sure and UNKNOWN not in effects.folder else None
        if self._note_sending(words, site, folder):
            self._is_redirected |= not git.only_chooses_folder(own)
            self._own_effects |= (effects.found - had) & _SENDING
            effects.found -= _SENDING - had
            self._is_blind |= effects.sends_blind
            effects.sends_blind = was_blind
        self._note_changes(words, site, folder)

    def _note_sending(self, words: list[str], site: Site, folder: str | None) -> bool:
        if words[0] == "gh":
            repositories = gh.posted_to(words)
            if (
                repositories
                and UNKNOWN in "".join(words)
                and self._may_split(site.frame.script.text)
            ):
                return False
            self._posts += [Post(folder, name) for name in repositories]
            return bool(repositories)
        if pushing := git.as_a_push(words):
            self._pushes.append((site, _push(pushing, folder)))
        return bool(pushing)

    def _note_changes(self, words: list[str], site: Site, folder: str | None) -> None:
        effects = self._effects
        if switch := git_changes.switch_by(words, folder or ""):
            is_sure = folder is not None and site.command.words[0] == "git"
            self._switches.append(_Step(site, switch if is_sure else Switch()))
            self._may_end_early = len(self._switches) > _MOST_STEPS or not self._has_only_git()
        self._folders.append(effects.folder)
        self._brought_in = self._brought_in or git_sources.taken_in(effects, words)
        self._tags += git_changes.tags_made_by(words)
        self._changed_remotes += git_changes.remotes_changed_by(words)
        if folder is not None and (added := git_changes.worktree_added_by(words)):
            self._worktrees.append((folder, paths.normalised(added, folder)))
        is_inside = folder is not None and paths.is_under(folder, effects.workspace)
        if effects.workspace and is_inside and git_changes.adds_submodule(words):
            self._adds_submodule = True
        elif (named := git_changes.cloned_into(words)) is not None:
            self._makes_repository = True
            folders = {paths.normalised(each, effects.folder) for each in named}
            # Git clones into a folder that exists only if it is empty, as a new workspace is.
            if folders & {".", effects.workspace} or UNKNOWN in named:
                self._changed_remotes.append(ANY_REMOTE)

    def finish(self, text: str, variables: set[str]) -> None:
        """`variables` are those that the script sets, anywhere."""
        effects = self._effects
        routing = list(filter(_ROUTING_VARIABLE.match, variables))
        if self._switches and (_REDEFINES_GIT.search(text) or "PATH" in variables):
            self._switches = [_Step(step.site, Switch()) for step in self._switches]
        copied_in = git_sources.copied_in(effects, self._folders, posts=bool(self._posts))
        has_git = any(words[0] in ("git", "gh") for words in effects.commands)
        if not (routing or copied_in or has_git):
            return
        # A client reports its repositories only for a script that plainly has these words.
        says_push = "push" in text and re.search(r"\bgit\b", text)
        is_hidden = (self._pushes and not says_push) or (self._posts and "gh " not in text)
        is_long = len(self._pushes) + len(self._switches) + len(self._posts) > _MOST_STEPS
        is_exported = any(
            words[0] in ("export", "declare", "typeset") for words in effects.commands
        )
        effects.git = GitActions(
            pushes=tuple(
                replace(push, after=Switch() if is_long else self._before(site))
                for site, push in self._pushes[:_MOST_STEPS]
            ),
            posts=tuple(self._posts[:_MOST_STEPS]),
            other_effects=frozenset(effects.found),
            is_otherwise_blind=effects.sends_blind,
            switch=self._last_switch(text),
            tags=tuple(self._tags),
            changed_remotes=tuple(self._changed_remotes),
            is_redirected=bool(routing or is_hidden or is_long or self._is_redirected),
            redirects_later=is_exported and any(name.startswith("G") for name in routing),
            makes_repository=self._makes_repository,
            adds_submodule=self._adds_submodule,
            worktrees=tuple(self._worktrees[:_MOST_STEPS]),
            brought_in=self._brought_in or copied_in,
        )
        effects.found |= self._own_effects
        effects.sends_blind |= self._is_blind

    def _has_only_git(self) -> bool:
        usual = ("git", "gh", "cd", "cat", "bash", "sh", "zsh")
        return all(words[0] in usual for words in self._effects.commands)

    def _before(self, push: Site) -> Switch | None:
        """The switch that holds when a push runs."""
        if not self._switches:
            return None
        earlier = self._switches
        if not _REPEATS.search(push.frame.script.text):  # else a later switch may come first
            earlier = [step for step in earlier if not _surely_follows(step.site, push)]
        if not earlier:
            return None
        *others, last = earlier
        is_last = all(_surely_follows(last.site, step.site) for step in others)
        return last.switch if is_last and _surely_follows(push, last.site) else Switch()

    def _last_switch(self, text: str) -> Switch | None:
        if not self._switches:
            return None
        *others, last = self._switches
        is_last = all(_surely_follows(last.site, step.site) for step in others)
        # A function may never run.
        is_plain = not (self._may_end_early or _DEFINES.search(last.site.frame.script.text))
        is_sure = is_last and _is_implied(last.site) and is_plain and not _HIDES_ERRORS.search(text)
        return last.switch if is_sure else Switch()


def _push(words: list[str], folder: str | None) -> GitPush:
    options = [word for word in words[1:] if word.startswith("-")]
    remote, *specs = operands(words) or [""]
    deletes = any(re.match(r"-\w*d|--delete", option) for option in options)
    forces = any(re.match(r"-\w*f|--force", option) for option in options)
    refs = []
    for spec in specs or ["HEAD"]:
        source, _, destination = spec.removeprefix("+").rpartition(":")
        is_mapped = deletes or ":" in spec
        refs.append(PushedRef(source, destination) if is_mapped else PushedRef(destination))
    return GitPush(
        folder,
        remote,
        tuple(refs[:_MOST_STEPS]),
        is_plain=words[0] == "push"
        and all(map(_PLAIN_OPTION.fullmatch, options))
        and len(refs) <= _MOST_STEPS
        and "tag" not in specs[:-1],
        overwrites=deletes or forces or any(spec.startswith(("+", ":")) for spec in specs),
    )


def _may_split(script: str) -> bool:
    """Whether an expansion can become several words, so that a text could bring an option with it."""
    return any(
        place.parent in ("command", "concatenation") or b"@" in (node.text or b"")[:256]
        for node, place in walk(tree_of(script))
        if node.type in ("simple_expansion", "expansion")
        or (node.type == "command_substitution" and place.parent != "string")
    )


def _is_direct(site: Site) -> bool:
    """Whether the shell itself runs it, here, and no other program does in a place of its choosing."""
    words = site.command.words
    if site.is_guess or not words or words[0] not in _TRANSPARENT or site.wrappers > 1:
        return False
    is_run_by_git = site.wrappers > 0 and words[0] in ("git", "gh")
    return not is_run_by_git and _is_plain_frame(site.frame)


def _is_plain_frame(frame: Frame) -> bool:
    if frame.depth == 0:
        return True
    outer = frame.feed
    if outer is None or len(outer.command.words) != 3:
        return False
    return bool(SHELL_CALL.fullmatch(" ".join(outer.command.words[:2]))) and _is_plain_frame(
        outer.frame
    )


def _surely_follows(later: Site, earlier: Site) -> bool:
    """Whether it runs only once the other has succeeded."""
    first = earlier.command
    return (
        later.frame is earlier.frame and first.position < later.command.position < first.success_end
    )


def _is_implied(site: Site) -> bool:
    """Whether it has succeeded if the script has."""
    script, command = site.frame.script, site.command
    end = len(script.text.rstrip().encode("utf-8", "replace"))
    is_alone = len(script.steps) == 1 and command.position == 0 and command.shell_end > end
    if not (is_alone or command.success_end >= end):
        return False
    return site.frame.depth == 0 or (site.frame.feed is not None and _is_implied(site.frame.feed))
