"""HTTP, the console and MCP: thin layers over the client."""
