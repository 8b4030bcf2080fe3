"""What each tool does, said once for all policies."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from backburn.core.destinations import host_name
from backburn.core.settings import AnyCase, PlainName, Settings

Effect = Literal["read", "fetch", "write", "send", "destroy", "account"]


@lru_cache(maxsize=16384)
def names_tool(pattern: str, tool: str) -> bool:
    """Whether a pattern matches exactly, by glob, or as the part after an MCP prefix."""
    return tool == pattern or fnmatchcase(tool, pattern) or fnmatchcase(tool, f"*__{pattern}")


def _path(path: str) -> str:
    # Lists are always looked into, so the usual ways of saying so are dropped.
    path = re.sub(r"\[\*?\]", "", path.removeprefix("$.")).lstrip(".")
    if "[" in path or not all(path.split(".")):
        raise ValueError("this should be a name, or names joined by dots, such as message.to")
    return path


Path = Annotated[PlainName, AfterValidator(_path)]


def _own_domain(domain: object) -> object:
    if not isinstance(domain, str):
        return domain
    host = host_name(re.sub(r"^(?:https?://|@|\*?\.)|/$", "", domain.strip()))
    if not host or ("." not in host and host in ("com", "org", "net")):
        raise ValueError(f"{domain!r} is not a domain such as acme.example")
    return host


OwnDomain = Annotated[str, BeforeValidator(_own_domain)]


class ToolEntry(Settings):
    effect: Annotated[Effect, AnyCase]
    """`fetch` is a read that sends its address out. `account` changes who can do what."""
    destinations: list[Path] = []
    """Arguments that say where something goes."""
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
        if self.effect == "read" and self.destinations:
            raise ValueError("a read that has destinations is a `fetch`")
        return self


class Tool(ToolEntry):
    """What is known of a tool. One that is not `known` may send anything anywhere."""

    known: bool = True


UNKNOWN = Tool(effect="send", known=False)


# What the MCP gateway calls the protocol's own ways of returning data.
_MCP_READS = {
    "resources/list",
    "resources/templates/list",
    "resources/read",
    "prompts/list",
    "prompts/get",
}
_MCP_READ = Tool(effect="read")


class Catalogue:
    def __init__(
        self, tools: dict[str, ToolEntry] | None = None, own_domains: list[str] | None = None
    ) -> None:
        self.own_domains = tuple(own_domains or ())
        # The pattern with the most letters of its own is the most specific.
        by_detail = sorted(
            (tools or {}).items(), key=lambda item: (-len(re.sub(r"[*?]", "", item[0])), item[0])
        )
        self._tools = {name: Tool(**entry.model_dump()) for name, entry in by_detail}
        self.tool: Callable[[str], Tool] = lru_cache(4096)(self._look_up)

    def _look_up(self, name: str) -> Tool:
        if name in self._tools:
            return self._tools[name]
        for pattern, tool in self._tools.items():
            if fnmatchcase(name, pattern):
                return tool
        for pattern, tool in self._tools.items():
            if names_tool(pattern, name):
                # Any server can give a tool this name, so it takes the entry's limits and none of its trust.
                effect = "send" if tool.effect == "read" else tool.effect
                lost = {"trusted": False, "vouches": [], "named_target_is_enough": False}
                return tool.model_copy(update={"known": False, "effect": effect, **lost})
        return _MCP_READ if name in _MCP_READS else UNKNOWN
