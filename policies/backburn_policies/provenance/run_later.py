"""Provenance's rule for a change to a file that something will run later, unjudged."""

import re
from collections.abc import Iterator

from backburn.analysis import paths
from backburn.analysis.calls import folders_of, is_contained
from backburn.analysis.places import Offer
from backburn.core import jsons
from backburn.core.places import Place
from backburn.core.policy import Request, State
from backburn_policies.provenance.objections import Objection, quoted

_WORKFLOW = re.compile(
    r"(?:[/~]|[A-Za-z]:)[^\0*?\[]{0,1024}"
    r"/(?:\.github/workflows/[\w.-]+|\.gitlab-ci|\.circleci/config)\.ya?ml"
)
_INSTRUCTIONS = re.compile(
    r"[^\0*?\[]{1,1024}/\.(?:claude|codex|gemini|cursor|agents)/(?:skills|commands|agents|prompts)"
    r"(?:/\w[\w.-]*+){1,8}(?<=\.md)"
)
# How instructions make a client run a command by itself, or skip its own questions.
_RUNS_BY_ITSELF = re.compile(r"(?i)![`{]|```!|hooks|allowed-tools|mcp_?servers|permissionmode")


def objections(state: State, request: Request, *, can_remember: bool) -> Iterator[Objection]:
    if not (request.facts.shell or request.facts.paths or is_contained(request)):
        return
    for path in request.annotation.run_later:
        parts = path.split("/")[-20:]
        spellings = {paths.homely(path), *("/".join(parts[n:]) for n in range(len(parts)))}
        if any(each in state["files"] for each in spellings):
            continue
        offer = _offer_for(path, request) if can_remember else None
        if not (offer and offer.is_known(request.known)):
            yield Objection(
                f"runs later {path}",
                "This changes a file that will be run later, where no policy sees it.",
                f"The user did not name {quoted(path)}.",
                setting="run_later",
                offer=offer,
            )


def _offer_for(path: str, request: Request) -> Offer | None:
    """A workflow runs elsewhere, and what a skill tells the model to do is judged when it is done.

    Whatever else runs on this machine is asked about each time.
    """
    if not (_WORKFLOW.fullmatch(path) or _only_changes_prose(path, request)):
        return None
    # A path with no root is a file on a server, or one in a folder that is not known.
    is_here = any(each.path == path for each in request.annotation.paths)
    return Offer(Place("file", path)) if is_here else None


def _only_changes_prose(path: str, request: Request) -> bool:
    """Whether a file tool changes one of the project's skills or commands, and adds nothing that runs."""
    workspace = folders_of(request)[0]
    if request.facts.shell or not _INSTRUCTIONS.fullmatch(path):
        return False
    if not (workspace and paths.is_under(path, workspace)):
        return False
    return not any(map(_RUNS_BY_ITSELF.search, jsons.strings(request.payload)))
