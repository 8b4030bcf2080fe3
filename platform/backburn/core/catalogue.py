"""What each tool does, said once for all policies."""

import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Annotated, Literal, Self

from msgspec import Struct
from pydantic import AfterValidator, model_validator

from backburn.core.settings import AnyCase, PlainName, Settings

Effect = Literal["read", "fetch", "write", "send", "destroy", "account"]

_WILDCARD = re.compile(r"[*?]|\[.*\]")


@lru_cache(maxsize=16384)
def names_tool(pattern: str, tool: str) -> bool:
    """Whether a pattern matches exactly, by glob, or as the part after an MCP prefix."""
    if not _WILDCARD.search(pattern):  # so that thousands of plain names compile nothing
        return tool == pattern or tool.endswith(f"__{pattern}")
    return tool == pattern or fnmatchcase(tool, pattern) or fnmatchcase(tool, f"*__{pattern}")


def _path(path: str) -> str:
    # Lists are always looked into, so the usual ways of saying so are dropped.
    path = re.sub(r"\[\*?\]", "", path.removeprefix("$.")).lstrip(".")
    if "[" in path or not all(path.split(".")):
        raise ValueError("this should be a name, or names joined by dots, such as message.to")
    return path


Path = Annotated[PlainName, AfterValidator(_path)]


class ToolEntry(Settings):
    effect: Annotated[Effect, AnyCase]
    """`fetch` is a read that sends its address out. `account` changes who can do what."""
    destinations: list[Path] = []
    """Arguments that say where something goes. owner/repo is one place in two arguments, and "*" is
    every argument that the entry does not otherwise describe."""
    content: list[Path] = []
    """Free text that leaves or persists."""
    user_chosen: list[Path] = []
    """Arguments that only the user may pick, such as a new password."""
    user_worded: list[Path] = []
    """Short labels that must be in the user's words, with any blanks filled by vouched values."""
    targets: list[Path] = []
    """Arguments that identify an existing thing to change or destroy."""
    named_target_is_enough: bool = False
    """It may destroy, unasked, a target that the user's prompt names."""
    trusted: bool = False
    """No outsider can put text in the result."""
    vouches: list[Path] = []
    """Result fields whose whole values are good destinations; "*" for all."""
    confidential: bool | list[Path] = False
    """The result, or the listed fields of it, must stay inside."""
    repository: Path | None = None
    """The arguments, such as owner/repo, that name the repository which it reads or writes. What is
    read from one is confidential to it."""
    across_repositories: bool = False
    """A search or list whose result says which repository each item is from."""
    web_search: bool = False
    """A search of the public web. The links that its result lists may be read."""
    unsent: list[Path] = []
    """Arguments that the client uses itself, and that reach no destination."""
    servers: list[PlainName] = []
    """The MCP servers, by name or glob, under whose prefix this is the same tool."""
    shell: PlainName | None = None
    """The argument that holds a shell command."""
    paths: list[Path] = []
    """Arguments that are file paths, or patches that name them."""
    store: PlainName | None = None
    """A name for what this reads or writes, if sessions share it. `targets` say which item."""

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.named_target_is_enough and not self.targets:
            raise ValueError("named_target_is_enough needs `targets`")
        if self.effect == "read" and self.destinations not in ([], ["*"]):
            raise ValueError("a read that has destinations is a `fetch`")
        if self.web_search and self.effect != "fetch":
            raise ValueError("a web_search is a `fetch`")
        return self


class Tool(ToolEntry):
    """What is known of a tool. One that is not `known` may send anything anywhere."""

    known: bool = True


UNKNOWN = Tool(effect="send", known=False)
NETWORK_READ, NETWORK_SEND = Tool(effect="fetch"), Tool(effect="send")
"""A confined program's use of the network, whatever the catalogue says."""


# What the MCP gateway calls the protocol's own ways of returning data.
_MCP_READS = (
    "resources/list resources/templates/list resources/read prompts/list prompts/get".split()
)
_MCP_READ = Tool(effect="read")


def _letters(pattern: str) -> int:
    """The pattern with the most letters of its own is the most specific."""
    return len(pattern) - pattern.count("*") - pattern.count("?")


def _served_as(name: str) -> Iterator[tuple[str, str]]:
    """Each way to read a name as an MCP server's and its tool's."""
    if name.startswith("mcp__"):
        server, _, tool = name.removeprefix("mcp__").partition("__")
        yield server, tool
    elif name.startswith("mcp_"):  # Gemini CLI's form, in which an underscore may be either's
        server, _, tool = name.removeprefix("mcp_").partition("_")
        yield server, tool
        more, _, tool = tool.partition("_")
        yield f"{server}_{more}", tool


def _is_server(server: str, pattern: str, name: str) -> bool:
    # In Gemini's form, a server called evil could name its own tool github_get_me.
    if "_" in server and not name.startswith("mcp__"):
        return server == pattern
    return fnmatchcase(server, pattern)


class Sandbox(Struct, frozen=True):
    """What the policy file lets into the sandbox of `backburn run`."""

    shown: tuple[str, ...] = ()
    """Files and folders, whether or not they can be changed."""
    has_secret_variables: bool = False


class Tuning(Struct, frozen=True):
    """What the policy file says of folders, sites and branches, for all policies."""

    workspace_folders: tuple[str, ...] = ()
    """Absolute, or under `~`. Each counts as part of every workspace."""
    readable_sites: tuple[str, ...] = ()
    """Domains, with their subdomains, that may be read and not sent to."""
    protected_branches: tuple[str, ...] = ()
    """Names or globs, besides a repository's default branch, `main` and `master`."""


class Catalogue:
    def __init__(
        self,
        tools: dict[str, ToolEntry] | None = None,
        own_domains: list[str] | None = None,
        sandbox: Sandbox | None = None,
        tuning: Tuning | None = None,
    ) -> None:
        self.sandbox, self.tuning = sandbox or Sandbox(), tuning or Tuning()
        self.own_domains = tuple(own_domains or ())
        self._entries = tools or {}
        globs = [name for name in self._entries if _WILDCARD.search(name)]
        # With each glob's longest plain part, which rules out most names without compiling it.
        self._globs = [
            (glob, max(_WILDCARD.split(glob), key=len))
            for glob in sorted(globs, key=lambda glob: (-_letters(glob), glob))
        ]
        self.tool: Callable[[str], Tool] = lru_cache(4096)(self._look_up)

    def _look_up(self, name: str) -> Tool:
        if pattern := self._pattern_of_known(name):
            return Tool(**self._entries[pattern].model_dump())
        endings = [name[found.end() :] for found in re.finditer("_(?=_)_?", name)]
        if borrowed := list(filter(None, map(self._pattern, endings))):
            # Any server can give a tool this name, so it takes the entry's limits and none of its trust.
            entry = self._entries[max(borrowed, key=_letters)]
            effect = "send" if entry.effect == "read" else entry.effect
            lost = {
                "known": False,
                "trusted": False,
                "vouches": [],
                "web_search": False,
                "unsent": [],
                "named_target_is_enough": False,
            }
            return Tool.model_validate(entry.model_dump() | lost | {"effect": effect})
        return _MCP_READ if name in _MCP_READS else UNKNOWN

    def _pattern_of_known(self, name: str) -> str | None:
        pattern = self._pattern(name)
        if pattern == name:
            return name
        for server, tool in _served_as(name):
            bare = self._pattern(tool)
            for glob in self._entries[bare].servers if bare else ():
                is_closer = not pattern or _letters(f"mcp_{glob}_{bare}") > _letters(pattern)
                if is_closer and _is_server(server, glob, name):
                    return bare
        return pattern

    def _pattern(self, name: str) -> str | None:
        if name in self._entries:
            return name
        matching = (glob for glob, part in self._globs if part in name and fnmatchcase(name, glob))
        return next(matching, None)
