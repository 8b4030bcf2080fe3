"""The MCP servers behind the gateway."""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from mcp import Client, StdioServerParameters


class UpstreamError(Exception):
    pass


@dataclass(frozen=True)
class Upstream:
    name: str
    client: Client
    prefix: str
    """Put before its tools' and prompts' names when there are several servers."""

    def reported(self, name: str) -> str:
        return f"mcp__{self.name}__{name}" if self.name else name

    def offers(self, feature: str) -> bool:
        return getattr(self.client.server_capabilities, feature) is not None

    def prefixed(self, item: Any) -> Any:
        return item.model_copy(update={"name": self.prefix + item.name})

    async def listed(self, field: str) -> list[Any]:
        items, cursor = [], None
        for _ in range(100):
            page = await getattr(self.client, f"list_{field}")(cursor=cursor)
            items += getattr(page, field)
            if not (cursor := page.next_cursor):
                break
        return items


@asynccontextmanager
async def connected(servers: dict[str, dict[str, Any]]) -> AsyncIterator[list[Upstream]]:
    """Each server is a `command` with `args` and `env`, or a `url`. None is given our token."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("BACKBURN_")
    }
    async with AsyncExitStack() as stack:
        upstreams = []
        for name, server in servers.items():
            target = server.get("url") or StdioServerParameters(
                command=server["command"],
                args=server.get("args", []),
                env=inherited | server.get("env", {}),
            )
            try:
                client = await stack.enter_async_context(Client(target, cache=None))
            except Exception:
                await stack.aclose()  # or the other servers' task groups would wrap the error
                raise UpstreamError(
                    f"{server.get('url') or server['command']} did not answer as an MCP server."
                ) from None
            upstreams.append(Upstream(name, client, f"{name}__" if len(servers) > 1 else ""))
        yield upstreams
