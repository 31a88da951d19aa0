"""Looks up a port's service and checks two passwords, in private. See examples/README.md."""

import quoth

client = quoth.Client.from_config()

answer = client.get("ports", "443", timeout=30)
print(f"port 443 is {answer.value!s}" if answer.found else "port 443 is not listed")
print(f"verified: version {answer.version}, level {answer.level}, node {answer.node}")

for match in client.intersect("breached", ["letmein", "correct horse battery staple"]):
    print(f"{match.key}: {match.status}")
