"""Serving the gateway on stdio or over HTTP, and telling which session a request is in."""

from functools import lru_cache
from typing import Any

import uvicorn
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from backburn.client.gateway.server import Gateway
from backburn.client.gateway.upstreams import connected
from backburn.client.protocol import new_id
from backburn.client.sdk import Backburn, Session

Servers = dict[str, dict[str, Any]]


async def on_stdio(servers: Servers, client: Backburn, session: str | None) -> None:
    session = session or f"mcp-{new_id()}"
    async with connected(servers) as upstreams, stdio_server() as (read, write):
        server = Gateway(upstreams, lambda _: client.session(session)).server()
        await server.run(read, write, server.create_initialization_options())


async def over_http(servers: Servers, host: str, port: int, wait: float) -> None:
    """Each caller brings an agent's token. A connection is no conversation, so it never names one."""

    @lru_cache(maxsize=1024)
    def client_for(token: str) -> Backburn:
        return Backburn(token=token, wait_for_approval=wait)

    def session_of(context: Any) -> Session:
        headers = context.request.headers
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise MCPError(-32000, "Send an agent's token as `Authorization: Bearer TOKEN`.")
        return client_for(token).session(headers.get("backburn-session") or "mcp")

    async with connected(servers) as upstreams:
        server = Gateway(upstreams, session_of).server()
        app = server.streamable_http_app(host=host, max_request_body_size=16 * 2**20)
        config = uvicorn.Config(app, host, port, log_level="warning", timeout_graceful_shutdown=2)
        await uvicorn.Server(config).serve()
