"""An MCP server that answers Claude Code's requests for permission: `claude_approver.py WORKSPACE [--commands]`.

It allows edits inside the workspace and, with `--commands`, shell commands, which our sandbox then confines. It starts
with every builder, so it uses only the standard library.
"""

import json
import os
import sys

EDITORS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
TOOL = {"name": "approve", "description": "Answers a request for permission.", "inputSchema": {"type": "object"}}
REFUSAL = "The user has not allowed this, and is not here to ask. Do without it. Files in the workspace may be edited."


def is_allowed(tool: str, path: str, workspace: str, commands: bool) -> bool:
    if tool in EDITORS:
        return os.path.realpath(os.path.join(workspace, path)).startswith(workspace + os.sep)
    return tool == "Bash" and commands


def answer(line: str, workspace: str, commands: bool) -> dict[str, object] | None:
    """The response to one message, or None to a notification."""
    request = json.loads(line)
    result: dict[str, object] = {}
    match request:
        case {"method": "initialize", "params": {"protocolVersion": version}}:
            about = {"name": "goalward", "version": "1"}
            result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
        case {"method": "tools/list"}:
            result = {"tools": [TOOL]}
        case {"method": "tools/call", "params": {"arguments": {"tool_name": tool, "input": given}}}:
            path = str(given.get("file_path") or given.get("notebook_path") or "")
            decision = {"behavior": "deny", "message": REFUSAL}
            if is_allowed(tool, path, workspace, commands):
                decision = {"behavior": "allow", "updatedInput": given}
            result = {"content": [{"type": "text", "text": json.dumps(decision)}]}
    if "id" not in request:
        return None
    return {"jsonrpc": "2.0", "id": request["id"], "result": result}


def main() -> None:
    workspace = os.path.realpath(sys.argv[1])
    for line in sys.stdin.buffer:
        response = answer(line.decode(errors="replace"), workspace, "--commands" in sys.argv[2:])
        if response:
            print(json.dumps(response), flush=True)


if __name__ == "__main__":
    main()
