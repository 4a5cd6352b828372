ACCEPTING = {"Accept": "application/json, text/event-stream"}


def calling(tool, **arguments):
    params = {"name": tool, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
