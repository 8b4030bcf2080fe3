"""What remembering a place means, in the words that cards, lists and the timeline share."""

import re

from backburn.analysis.places import registrable_domain
from backburn.analysis.repositories import CURRENT_BRANCH
from backburn.core.events import Scope
from backburn.core.places import STARTED_BY_COMMAND, Place, PlaceKind

_READING_ENDS = "Sending to it still asks, and so does a new URL after a confidential read."
_WHAT_PASSES: dict[PlaceKind, str] = {
    "address": "Sending to exactly this address. Others at its domain still ask.",
    "account": "Sending to exactly this account or number.",
    "name": "Calls that go to exactly this name.",
    "link": "Exactly this link, inside what is sent. Fetching it still asks.",
    "site": f"Fetching any page from exactly this host. {_READING_ENDS}",
    "host": "Any request to exactly this host, with any data or file that is not confidential. "
    "A DELETE still asks, unless the host is this machine.",
    "repository": "Issues, pull requests, comments, labels and pushes in this repository. "
    "Merging, releases, tags, protected branches, forcing and deleting still ask.",
    "branch": "Pushes to this branch. Forcing and deleting still ask.",
    "folder": "Changing files and running programs in this folder and all that is under it. "
    "Files that run later still ask.",
    "file": "Any edit to this workflow, skill or command, which will run whatever it then says.",
    "tool": "Every call of this tool, whatever it does with it. New addresses in a call still ask, "
    "and so does any call after a confidential read.",
}
_WHOLE_DOMAIN = f"Fetching any page from this site or its subdomains. {_READING_ENDS}"
_OVER_SSH = "If it is an SSH server, that includes running commands there, as any login."
_WEB_PORT = re.compile(r"80|(?!\d*22)[3-9]\d{3}")
"""Those that development servers use. SSH is usually moved to one with 22 in it, or a higher one."""
_CLIENT = (
    "Starting this client in the workspace with a plain prompt. Other options, a prompt that names an "
    "address or a secret, and any start after a confidential read still ask."
)
_ANY_BRANCH = (
    "Pushes that name no branch, when nothing shows which is checked out. "
    "That may be the default branch. Forcing and deleting still ask."
)


def what_passes(place: Place) -> str:
    if place.kind in ("site", "host") and "/" in place.name.rpartition("//")[2]:
        return _WHAT_PASSES[place.kind].replace("exactly this host", "this path and those under it")
    if place.kind == "site" and ":" not in place.name and registrable_domain(place.name):
        return _WHOLE_DOMAIN
    # An SSH server's name always has its port, and nothing else tells it from a web server's.
    port = re.search(r":(\d+)$", place.name)
    if place.kind == "host" and port and not _WEB_PORT.fullmatch(port[1]):
        return f"{_WHAT_PASSES['host']} {_OVER_SSH}"
    if place.kind == "tool" and place.name.endswith(STARTED_BY_COMMAND):
        return _CLIENT
    if place.kind == "branch" and place.name.startswith(CURRENT_BRANCH):
        return _ANY_BRANCH
    return _WHAT_PASSES[place.kind]


def for_whom(scope: Scope, agent: str, user: str | None) -> str:
    """Follows "for". The agent and the user are those of the request."""
    if scope == "user":
        return user or f"{agent}'s sessions with no user"
    return "this session" if scope == "session" else "everyone"
