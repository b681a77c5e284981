"""Gives the agent a task, prints each call that it makes, and then its answer: python3 ask.py "Fix the failing test"

An approval waits for `tether approve`.
"""

import itertools
import json
import subprocess
import sys
from typing import Any

bridge = subprocess.Popen(["tether", "rpc", "--stdio"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
ids = itertools.count(1)


def receive() -> dict[str, Any]:
    headers = dict(line.decode().split(": ") for line in iter(bridge.stdout.readline, b"\r\n"))
    return json.loads(bridge.stdout.read(int(headers["Content-Length"])))


def request(method: str, **params: Any) -> dict[str, Any]:
    own = next(ids)
    body = json.dumps({"jsonrpc": "2.0", "id": own, "method": method, "params": params}).encode()
    bridge.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    bridge.stdin.flush()
    while (message := receive()).get("id") != own:
        for item in message["params"].get("items", []):
            if item["kind"] == "tool" and item["status"] == "completed":
                print(item["title"], file=sys.stderr)
    if "error" in message:
        sys.exit(message["error"]["message"])
    return message["result"]


request("initialize", protocolVersion=1, clientInfo={"name": "ask.py"})
session = request("session/create")
request("session/subscribe", **session, afterSeq=0)
accepted = request("session/prompt", **session, text=sys.argv[1])
end = request("session/wait", **session, **accepted)
if end["outcome"] != "completed":
    sys.exit(end.get("reason", end["outcome"]))
print(end["text"])
