"""The MCP server: lists the tools, checks a call's arguments, and sends each reply once."""

from __future__ import annotations

import base64
import os
from collections.abc import Callable
from importlib.metadata import version
from typing import Any, NoReturn

import anyio.to_thread
import mcp_types as types
from mcp.server.lowlevel import Server

from windowkeeper import InputError, NotFoundError, Page, WindowKeeperError, valid_text
from windowkeeper_mcp.claude_code import names as plugin
from windowkeeper_mcp.clients import result_bytes
from windowkeeper_mcp.replies import to_json
from windowkeeper_mcp.serve.callers import Caller, Callers, Context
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


def build_server(
    callers_of: Callable[[Context], Callers], agent: bool = False, bound_to: str | None = None
) -> Server[Any]:
    """`callers_of` leads from a request to its store. `bound_to` is the one conversation shown."""
    tools = {tool.name: tool for tool in TOOLS}
    if agent:
        tools = {t.name: t.for_agent(bound_to) for t in TOOLS if t.agent_arguments}
    is_plugins = os.environ.get(plugin.VARIABLE) == plugin.HOST and bound_to is None
    definitions = [_definition(tool) for tool in tools.values()]
    listing = types.ListToolsResult(tools=[*definitions, MOD_DOOR] if is_plugins else definitions)

    async def list_tools(_context: Context, _params: Any) -> types.ListToolsResult:
        return listing

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        name, given = params.name, params.arguments or {}

        def run() -> object:
            caller = callers_of(context).of(context)
            if is_plugins and caller.over_stdio and name in (plugin.MOD_TOOL, plugin.HOOK_TOOL):
                return caller.callers.claude_code.answer(name, given)
            if name not in tools:
                raise InputError(f"there is no tool {name!r:.60}; tools: {', '.join(tools)}")
            return _call(tools[name], given, caller)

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
        **prompt_handlers(callers_of, agent=agent, is_bound=bound_to is not None),
    )


def _definition(tool: Tool) -> types.Tool:
    schema: dict[str, Any] = {"type": "object", "properties": tool.schemas()}
    if tool.required:
        schema["required"] = tool.required
    hints = tool.hints | {"openWorldHint": False} if "destructiveHint" in tool.hints else tool.hints
    return types.Tool(
        name=tool.name,
        title=tool.title,
        description=tool.description,
        input_schema=schema,
        annotations=types.ToolAnnotations.model_validate(hints),
    )


def _call(tool: Tool, given: dict[str, Any], caller: Caller) -> object:
    # To repeat what the server has fixed does no harm.
    given = {
        name: value for name, value in given.items() if value not in (None, tool.fixed.get(name))
    }
    _check(tool, given)
    given |= tool.fixed
    needs_one = "conversation" in tool.arguments.model_fields and not given.get("all_conversations")
    if needs_one and "conversation" not in given:
        given["conversation"] = caller.conversation or _refuse_to_guess(tool, caller)
    if tool.name == "read_elided":
        given["max_bytes"] = result_bytes(caller.client)
    keeper = caller.callers.keeper
    try:
        if tool.name == "compact_window":
            return caller.compact_window(lambda: tool.run(keeper, **given), given)
        return tool.run(keeper, **given)
    except NotFoundError as error:
        if needs_one and not tool.fixed and not keeper.find_conversation(given["conversation"]):
            raise NotFoundError(caller.with_recent_ids(str(error))) from None
        raise


def _refuse_to_guess(tool: Tool, caller: Caller) -> NoReturn:
    """A wrong guess would show one project's text to another's model."""
    fault = "this host does not say which conversation is calling, so give `conversation`"
    raise InputError(caller.with_recent_ids(f"{tool.name}: {fault}"))


def _result(reply: object) -> types.CallToolResult:
    if isinstance(reply, Page) and reply.media and (reply.mime or "").startswith("image/"):
        data = base64.b64encode(reply.media).decode()
        return types.CallToolResult(
            content=[types.ImageContent(data=data, mime_type=reply.mime or "")]
        )
    text = str(reply) if isinstance(reply, Page | str) else to_json(reply)
    return types.CallToolResult(content=[types.TextContent(text=text)])


def _check(tool: Tool, given: dict[str, Any]) -> None:
    """The SDK would ignore a misspelt argument. The keeper checks a policy's options."""
    known = tool.schemas()
    if unknown := [name for name in given if name not in known]:
        fault = f"there is no argument {unknown[0]!r:.60}; allowed: {', '.join(known)}"
        raise InputError(f"{tool.name}: {fault}")
    own = given.keys() & tool.arguments.model_fields
    tool.arguments.checked(tool.name, {name: given[name] for name in own})
