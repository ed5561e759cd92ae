"""An MCP server of a few lines, which starts far sooner than one that imports the SDK."""

import json
import os
import sys
import time

TOOLS = {
    "where": lambda: f"{os.getcwd()} {os.environ.get('COLOUR')}",
    "add": lambda numbers, context: str(sum(numbers) + context),
    "hang": lambda: time.sleep(60),
    "die": lambda: os._exit(3),
}

time.sleep(float(os.environ.get("START_S", 0)))
print("a line that is no message", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "initialize":
        result = {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "small", "version": "1"},
            "instructions": "Count with the tool add.",
        }
    elif request["method"] == "tools/list":
        offered = [] if "--no-tools" in sys.argv else TOOLS
        result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in offered]}
    elif request["method"] == "tools/call":
        text = TOOLS[request["params"]["name"]](**request["params"].get("arguments", {}))
        result = {"content": [{"type": "text", "text": text}]}
    elif "id" in request:
        error = {"code": -32601, "message": "no such method"}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "error": error}), flush=True)
        continue
    else:
        continue
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
