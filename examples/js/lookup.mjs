// Looks up a port's service and checks two passwords, in private. See examples/README.md.

import { Client } from "quoth-client";

const client = await Client.fromConfig(process.env.QUOTH_CONFIG ?? ".quoth/quoth.toml");

const { value, proof } = await client.get("ports", "443", { signal: AbortSignal.timeout(30_000) });
console.log(typeof value === "string" ? `port 443 is ${value}` : "port 443 is not listed");
const nodes = proof.receipts.map((receipt) => receipt.node).join(", ");
console.log(`verified: version ${proof.version}, level ${proof.level}, node ${nodes}`);

const { items } = await client.intersect("breached", ["letmein", "correct horse battery staple"]);
for (const { key, status } of items) console.log(`${key}: ${status}`);
