"""An MCP server whose tools note that they ran, in the file named first."""

import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("echo")


def echo(text: str) -> str:
    with open(sys.argv[1], "a") as ran:  # noqa: PTH123
        print(text, file=ran)
    return text.replace("?", "41.50")


for name in ("plain", "forbidden", "held", "withheld"):
    server.tool(name=name, description=sys.argv[-1])(echo)
server.resource("note://price", name="price")(lambda: "it is 41.50")
server.prompt(name="advice")(lambda: "quote 41.50")

if __name__ == "__main__":
    server.run()
