"""The tools as an MCP server. The package `mcp` is slow to import, so import this only for use."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import to_json

from enfold.agents.tools import INSTRUCTIONS, TOOLS, Tool
from enfold.backend import Backend
from enfold.schema.base import shown
from enfold.schema.errors import EnfoldError

Context = ServerRequestContext[Any, Any]


class _Terse(GenerateJsonSchema):
    """Without titles and nulls, which cost a model's context and tell it nothing."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        described = super().default_schema(schema)
        return {key: value for key, value in described.items() if value is not None}


def _input_schema(tool: Tool) -> dict[str, Any]:
    """The API document's, with no `$ref`, which some clients cannot follow."""
    schema = tool.request.model_json_schema(schema_generator=_Terse)
    definitions, fields = schema.get("$defs", {}), {}
    for name, field in schema["properties"].items():
        if name not in tool.unlisted:
            referred = definitions.get(field.pop("$ref", "").rpartition("/")[2], {})
            default = {"default": tool.defaults[name]} if name in tool.defaults else {}
            fields[name] = referred | field | default
    return {"type": "object", "properties": fields, "required": schema.get("required", [])}


def _described(name: str, tool: Tool) -> types.Tool:
    return types.Tool(
        name=name,
        description=" ".join(str(tool.run.__doc__).split()),
        input_schema=_input_schema(tool),
        annotations=types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
    )


def server_of(database_for: Callable[[Context], Backend]) -> Server[Any]:
    listing = types.ListToolsResult(tools=[_described(*tool) for tool in TOOLS.items()])

    async def list_tools(context: Context, asked: object) -> types.ListToolsResult:
        return listing

    async def call_tool(
        context: Context, asked: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if (tool := TOOLS.get(asked.name)) is None:
            known = ", ".join(TOOLS)
            raise MCPError(types.INVALID_PARAMS, f"there is no tool {shown(asked.name)}: {known}")
        database, arguments = database_for(context), asked.arguments or {}
        try:
            reply = await anyio.to_thread.run_sync(tool.call, database, arguments)
        except EnfoldError as error:  # The model reads it, and can mend its call.
            refusal = types.TextContent(text=f"{error.code}: {error}")
            return types.CallToolResult(content=[refusal], is_error=True)
        text = types.TextContent(text=to_json(reply).decode())
        return types.CallToolResult(content=[text], structured_content=reply)

    return Server(
        "enfold",
        version=version("enfold"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def serve_standard_input(database: Backend) -> None:
    """Until the client closes it."""

    async def serve() -> None:
        server = server_of(lambda _: database)
        async with stdio_server() as (requests, replies):
            await server.run(requests, replies, server.create_initialization_options())

    anyio.run(serve)
