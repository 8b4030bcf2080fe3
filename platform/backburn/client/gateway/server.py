"""The gateway as an MCP server. It has handlers only for what it can check, and refuses the rest."""

import json
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from mcp import types
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError
from pydantic import BaseModel

from backburn.client import policy_tools
from backburn.client.errors import Blocked, ToolError
from backburn.client.gateway.gate import gated, showing_progress
from backburn.client.gateway.upstreams import Upstream
from backburn.client.sdk import Session

R = TypeVar("R", bound=BaseModel)

_REFUSED = -32000
_POLICY_TOOLS = {schema["name"]: types.Tool(**schema) for schema in policy_tools.SCHEMAS}


class Gateway:
    def __init__(self, upstreams: list[Upstream], session_of: Callable[[Any], Session]) -> None:
        self._upstreams, self._session_of = upstreams, session_of

    def server(self) -> Server[Any]:
        handlers: dict[str, Any] = {
            "on_list_tools": self._list_tools,
            "on_call_tool": self._call_tool,
        }
        if self._offering("resources"):
            handlers["on_list_resources"] = self._lister(
                "resources/list", "list_resources", "resources", types.ListResourcesResult
            )
            handlers["on_list_resource_templates"] = self._lister(
                "resources/templates/list",
                "list_resource_templates",
                "resource_templates",
                types.ListResourceTemplatesResult,
            )
            handlers["on_read_resource"] = self._read_resource
        if self._offering("prompts"):
            handlers["on_list_prompts"] = self._lister(
                "prompts/list", "list_prompts", "prompts", types.ListPromptsResult
            )
            handlers["on_get_prompt"] = self._get_prompt
        return Server("backburn", **handlers)

    def _offering(self, feature: str) -> list[Upstream]:
        return [upstream for upstream in self._upstreams if upstream.offers(feature)]

    def _route(self, name: str) -> tuple[Upstream, str]:
        for upstream in self._upstreams:
            if name.startswith(upstream.prefix):
                return upstream, name.removeprefix(upstream.prefix)
        raise MCPError(types.INVALID_PARAMS, f"No server offers {name!r}.")

    async def _gated(
        self,
        context: Any,
        tool: str,
        arguments: dict[str, Any],
        run: Callable[[dict[str, Any]], Awaitable[R]],
    ) -> R:
        session = self._session_of(context)
        try:
            async with showing_progress(context, session):
                return await gated(session, tool, arguments, run)
        except (Blocked, ToolError) as stopped:
            raise MCPError(_REFUSED, str(stopped)) from None

    async def _list_tools(self, context: Any, _: Any) -> types.ListToolsResult:
        session, offered, definitions = self._session_of(context), dict(_POLICY_TOOLS), {}
        for upstream in self._offering("tools"):
            for tool in await upstream.listed("list_tools", "tools"):
                definitions[upstream.reported(tool.name)] = tool.model_dump(
                    mode="json", by_alias=True, exclude_none=True
                )
                name = upstream.prefix + tool.name
                offered.setdefault(name, tool.model_copy(update={"name": name}))
        try:
            await session.arun(session.conversation.define(definitions))
        except Blocked as blocked:
            raise MCPError(_REFUSED, str(blocked)) from None
        return types.ListToolsResult(tools=list(offered.values()))

    async def _call_tool(
        self, context: Any, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        arguments = params.arguments or {}
        try:
            if params.name in _POLICY_TOOLS:
                session = self._session_of(context)
                async with showing_progress(context, session):
                    return _text(
                        json.dumps(await session.ause_policy_tool(params.name, arguments)), False
                    )
            upstream, name = self._route(params.name)
            return await self._gated(
                context,
                upstream.reported(name),
                arguments,
                lambda allowed: upstream.client.call_tool(name, allowed),
            )
        except (Blocked, MCPError, TypeError) as stopped:
            return _text(str(stopped), True)

    def _lister(self, called: str, method: str, field: str, shape: Any) -> Any:
        async def gather(_: dict[str, Any]) -> Any:
            items = []
            for upstream in self._offering(called.partition("/")[0]):
                found = await upstream.listed(method, field)
                items += [
                    item.model_copy(update={"name": upstream.prefix + item.name}) for item in found
                ]
            return shape(**{field: items})

        async def handle(context: Any, _: Any) -> Any:
            return await self._gated(context, called, {}, gather)

        return handle

    async def _read_resource(
        self, context: Any, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        async def read(allowed: dict[str, Any]) -> types.ReadResourceResult:
            *others, last = self._offering("resources")
            for upstream in others:  # a URI does not say which server has it
                try:
                    return await upstream.client.read_resource(allowed["uri"])
                except MCPError:
                    continue
            return await last.client.read_resource(allowed["uri"])

        return await self._gated(context, "resources/read", {"uri": str(params.uri)}, read)

    async def _get_prompt(
        self, context: Any, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        upstream, name = self._route(params.name)
        asked = {"name": params.name, "arguments": params.arguments or {}}
        return await self._gated(
            context,
            "prompts/get",
            asked,
            lambda allowed: upstream.client.get_prompt(name, allowed["arguments"]),
        )


def _text(text: str, is_error: bool) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text)], is_error=is_error
    )
