"""Drives `bailey ARGS...` with the official SDK: makes the calls on stdin, and prints what came back."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main():
    server = StdioServerParameters(command="bailey", args=sys.argv[1:], env=dict(os.environ))
    async with Client(server) as client:
        tools = (await client.list_tools()).tools
        results = []
        for name, arguments in json.load(sys.stdin):
            # The SDK holds each result to its tool's output schema.
            result = await client.call_tool(name, arguments)
            results.append({"isError": result.is_error, **result.structured_content})
    json.dump({"tools": {tool.name: tool.description for tool in tools}, "results": results}, sys.stdout)


asyncio.run(main())
