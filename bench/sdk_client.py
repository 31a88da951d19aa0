"""The Python client of sdk.py."""

import sys

import quoth

client = quoth.Client.from_config(sys.argv[1])
print("ready", flush=True)
for line in sys.stdin:
    verb, *keys = line.split()
    if verb == "intersect":
        print(sum(match.status == "found" for match in client.intersect("set", keys)), flush=True)
    elif isinstance(record := client.get("records", keys[0]).value, bytes):
        print(*record, flush=True)
    else:
        sys.exit("there is no such record")
