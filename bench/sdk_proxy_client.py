"""The client of sdk.py that asks through `quoth proxy`, which is its child."""

import base64
import json
import signal
import sys
from pathlib import Path

from proxy import proxying

signal.signal(signal.SIGTERM, lambda *_: sys.exit())
with proxying(Path(sys.argv[1])) as proxy:
    connection = proxy.connect()
    print("ready", flush=True)
    for line in sys.stdin:
        verb, *keys = line.split()
        asked = {"dataset": "records" if verb == "get" else "set", "keys": keys}
        connection.request("POST", f"/v1/{verb}", json.dumps(asked).encode())
        items = json.load(connection.getresponse())["items"]
        if verb == "get":
            print(*base64.b64decode(items[0]["value_base64"]), flush=True)
        else:
            print(sum(item["status"] == "found" for item in items), flush=True)
