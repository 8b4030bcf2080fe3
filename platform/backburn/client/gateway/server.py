"""The gateway as an MCP server. It has handlers only for what it can check, and refuses the rest."""

import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError

from backburn.client import policy_tools
from backburn.client.errors import Blocked, ToolError
from backburn.client.gateway.gate import R, gated, showing_progress
from backburn.client.gateway.upstreams import Upstream
from backburn.client.sdk import Session

_REFUSED = -32000
_POLICY_TOOLS = {schema["name"]: types.Tool(**schema) for schema in policy_tools.SCHEMAS}


class Gateway:
    def __init__(self, upstreams: list[Upstream], session_of: Callable[[Any], Session]) -> None:
        self._upstreams, self._session_of = upstreams, session_of

    def server(self) -> Server[Any]:
        handlers: dict[str, Any] = {}
        if self._offering("resources"):
            handlers["on_list_resources"] = self._lister(
                "resources/list", "resources", types.ListResourcesResult
            )
            handlers["on_list_resource_templates"] = self._lister(
                "resources/templates/list", "resource_templates", types.ListResourceTemplatesResult
            )
            handlers["on_read_resource"] = self._read_resource
        if self._offering("prompts"):
            handlers["on_list_prompts"] = self._lister(
                "prompts/list", "prompts", types.ListPromptsResult
            )
            handlers["on_get_prompt"] = self._get_prompt
        return Server(
            "backburn", on_list_tools=self._list_tools, on_call_tool=self._call_tool, **handlers
        )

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
            for tool in await upstream.listed("tools"):
                definitions[upstream.reported(tool.name)] = tool.model_dump(
                    mode="json", by_alias=True, exclude_none=True
                )
                offered.setdefault(upstream.prefix + tool.name, upstream.prefixed(tool))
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
                    answer = await session.ause_policy_tool(params.name, arguments)
                return _text(json.dumps(answer), is_error=False)
            upstream, name = self._route(params.name)
            call = partial(upstream.client.call_tool, name)
            return await self._gated(context, upstream.reported(name), arguments, call)
        except (Blocked, MCPError, TypeError) as stopped:
            return _text(str(stopped), is_error=True)

    def _lister(self, called: str, field: str, shape: Any) -> Any:
        async def gather(_: dict[str, Any]) -> Any:
            items: list[Any] = []
            for upstream in self._offering(called.partition("/")[0]):
                items += map(upstream.prefixed, await upstream.listed(field))
            return shape(**{field: items})

        return lambda context, _: self._gated(context, called, {}, gather)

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


def _text(text: str, *, is_error: bool) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text)], is_error=is_error
    )
