"""The MCP server: lists the tools, checks a call's arguments, and sends each reply once."""

from __future__ import annotations

import base64
import os
from importlib.metadata import version
from typing import Any, NoReturn

import anyio.to_thread
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from windowkeeper import InputError, Page, WindowKeeper, WindowKeeperError, valid_text
from windowkeeper_mcp.claude_code import names as plugin
from windowkeeper_mcp.replies import to_json
from windowkeeper_mcp.serve.callers import Caller, Callers
from windowkeeper_mcp.serve.prompts import prompt_handlers
from windowkeeper_mcp.serve.tools import TOOLS, Tool

INSTRUCTIONS = (
    "`[... what left -> path:lines]` marks text that left the context window. It is stored: read "
    "it with read_elided or a file tool, rather than recalling it or running the call again."
)
# A mod can call only a listed tool. Claude Code keeps one that is for apps from the model.
MOD_DOOR = types.Tool(
    name=plugin.MOD_TOOL, input_schema={"type": "object"}, _meta={"ui": {"visibility": ["app"]}}
)


def build_server(keeper: WindowKeeper, agent: bool = False) -> Server[Any]:
    tools = {t.name: t for t in TOOLS if not agent or t.agent_arguments is not None}
    is_plugins = os.environ.get(plugin.VARIABLE) == plugin.HOST
    definitions = [_definition(tool, agent) for tool in tools.values()]
    listing = types.ListToolsResult(tools=[*definitions, MOD_DOOR] if is_plugins else definitions)
    callers = Callers(keeper)

    async def list_tools(
        _context: ServerRequestContext[Any], _params: Any
    ) -> types.ListToolsResult:
        return listing

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        name, given = params.name, params.arguments or {}

        def run() -> object:
            over_stdio = context.request is None
            if is_plugins and over_stdio and name in (plugin.MOD_TOOL, plugin.HOOK_TOOL):
                return callers.claude_code.answer(name, given)
            if name not in tools:
                raise InputError(f"there is no tool {name!r:.60}; tools: {', '.join(tools)}")
            return _call(keeper, tools[name], given, agent, callers.of(context))

        try:
            return await anyio.to_thread.run_sync(lambda: _result(run()))
        except WindowKeeperError as error:
            refusal = types.TextContent(text=valid_text(str(error)))
            return types.CallToolResult(content=[refusal], is_error=True)

    return Server(
        "windowkeeper",
        version=version("windowkeeper"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        **prompt_handlers(keeper, agent=agent, calling=callers.conversation),
    )


def _definition(tool: Tool, agent: bool) -> types.Tool:
    schema: dict[str, Any] = {"type": "object", "properties": tool.schemas(agent)}
    if tool.required:
        schema["required"] = tool.required
    # An agent cannot ask for `discard`, the one option that erases.
    hints = {"destructiveHint": False} if agent and "destructiveHint" in tool.hints else tool.hints
    return types.Tool(
        name=tool.name,
        title=tool.title,
        description=tool.description,
        input_schema=schema,
        annotations=types.ToolAnnotations.model_validate(
            hints | {"openWorldHint": False} if "destructiveHint" in hints else hints
        ),
    )


def _call(
    keeper: WindowKeeper, tool: Tool, given: dict[str, Any], agent: bool, caller: Caller
) -> object:
    given = {name: value for name, value in given.items() if value is not None}
    _check(tool, given, agent)
    needs_one = "conversation" in tool.arguments.model_fields and not given.get("all_conversations")
    if needs_one and "conversation" not in given:
        given["conversation"] = caller.conversation or _refuse_to_guess(keeper, tool)
    if tool.name == "compact_window":
        return caller.compact_window(lambda: tool.run(keeper, **given), given)
    return tool.run(keeper, **given)


def _refuse_to_guess(keeper: WindowKeeper, tool: Tool) -> NoReturn:
    """A wrong guess would show one project's text to another's model."""
    recent = keeper.list_conversations(limit=5).conversations
    ids = ", ".join(f"{found.conversation!r:.200}" for found in recent) or "there are none"
    raise InputError(
        f"{tool.name}: this host does not say which conversation is calling, so give "
        f"`conversation`. Recent ids: {ids}"
    )


def _result(reply: object) -> types.CallToolResult:
    if isinstance(reply, Page) and reply.media and (reply.mime or "").startswith("image/"):
        data = base64.b64encode(reply.media).decode()
        return types.CallToolResult(
            content=[types.ImageContent(data=data, mime_type=reply.mime or "")]
        )
    text = str(reply) if isinstance(reply, Page | str) else to_json(reply)
    return types.CallToolResult(content=[types.TextContent(text=text)])


def _check(tool: Tool, given: dict[str, Any], agent: bool) -> None:
    """The SDK would ignore a misspelt argument. The keeper checks a policy's options."""
    known = tool.schemas(agent)
    if unknown := [name for name in given if name not in known]:
        fault = f"there is no argument {unknown[0]!r:.60}; allowed: {', '.join(known)}"
        raise InputError(f"{tool.name}: {fault}")
    own = given.keys() & tool.arguments.model_fields
    tool.arguments.checked(tool.name, {name: given[name] for name in own})
