// proto/openapi.yaml, against what the running servers take and give.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";

import { Ajv2020 } from "ajv/dist/2020.js";
import { parse } from "yaml";

import { Dev, PEOPLE, PEOPLE_OPTIONS, REPOSITORY } from "./support/dev.js";
import { forward, Gateway, type Reply, type Sent } from "./support/gateway.js";

interface Reference {
  $ref?: string;
}
interface Content extends Reference {
  content: Record<string, { schema: Reference }>;
}
interface Operation {
  parameters: (Reference & { name: string })[];
  requestBody?: Content;
  responses: Record<string, Content>;
}
interface Document {
  paths: Record<string, Record<string, Operation>>;
  components: Record<string, Record<string, { properties?: object }>>;
}

const read = (path: string) => readFile(join(REPOSITORY, "proto", path), "utf8");
const [document, proto] = [
  parse(await read("openapi.yaml")) as Document,
  await read("quoth/v1/quoth.proto"),
];
const ajv = new Ajv2020({ strict: false }).addSchema(document, "api");

const dev = await (await Dev.start()).publishSamples();
after(() => dev.stop());

function resolved<T extends Reference>(item: T): T {
  const [, , section = "", name = ""] = item.$ref?.split("/") ?? [];
  return (document.components[section]?.[name] ?? item) as T;
}

function fits(content: Content | undefined, body: Reply["body"]): boolean {
  const schema = content && resolved(content).content["application/json"]?.schema.$ref;
  return schema !== undefined && ajv.validate(`api${schema}`, JSON.parse(String(body)));
}

function operationOf({ method, path }: Sent): [string, Operation] {
  for (const [template, methods] of Object.entries(document.paths)) {
    const operation = methods[method.toLowerCase()];
    const pattern = new RegExp(`^${template.replace(/{\w+}/g, "[^/]+")}$`);
    if (operation && pattern.test(path)) return [template, operation];
  }
  assert.fail(`${method} ${path} is not documented`);
}

test("it has the routes and the fields of the .proto file", () => {
  const routes = Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
  );
  assert.deepEqual(routes, proto.match(/(GET|POST) \/\S+/g));
  const messages = [...proto.matchAll(/^message (\w+) {\n(.*?)^}/gms)];
  assert.ok(messages.length > 0);
  for (const [, name = "", body = ""] of messages) {
    const fields = body.match(/\b[a-z][a-z\d_]*(?= = \d)/g) ?? [];
    const inJson = fields.map((it) => it.replace(/_(.)/g, (_, next: string) => next.toUpperCase()));
    assert.deepEqual(Object.keys(document.components.schemas?.[name]?.properties ?? {}), inJson);
  }
});

test("real requests and responses fit it, and each answer that a server gives is seen", async () => {
  const gateway = await Gateway.start(dev);
  const client = dev.client({ ...gateway.settings, protocol: "rest", reuse_keys: true });
  await dev.publish("parted", PEOPLE, `${PEOPLE_OPTIONS} --partitions 2`);
  await client.get("parted", "ann@example.org", { maxRevealedBits: 1 });
  for (const key of ["ann@example.org", "eve@example.org"]) await client.get("people", key);
  await dev.publish("wide", PEOPLE, `${PEOPLE_OPTIONS} --shards 2`);
  await client.get("wide", "ann@example.org");
  await client.intersect("fruit", ["pear"]);
  await fetch(`${gateway.url}/v1/datasets`);

  const seen = new Set<string>();
  const check = (sent: Sent, { status, headers, body }: Reply) => {
    const [template, { responses }] = operationOf(sent);
    assert.equal(headers?.["content-type"], "application/json");
    assert.ok(fits(responses[status], body), `${template} ${status}: ${ajv.errorsText()}`);
    seen.add(`${template} ${status}`);
    return status;
  };
  for (const { sent, reply } of gateway.calls) {
    const [, { parameters, requestBody }] = operationOf(sent);
    assert.equal(check(sent, reply ?? assert.fail()), 200);
    const documented = parameters.map((parameter) => resolved(parameter).name);
    for (const name of Object.keys(sent.headers).filter((it) => it.startsWith("quoth-"))) {
      assert.ok(documented.includes(name), name);
    }
    if (!requestBody) continue;
    assert.ok(fits(requestBody, sent.body), ajv.errorsText());

    const good = JSON.parse(String(sent.body)) as object;
    const server = dev.config.servers[sent.path.includes("fruit") ? "psi" : "pir"];
    const statusOf = async (body: string) => {
      const changed = { ...sent, headers: {}, body: Buffer.from(body) };
      return check(changed, await forward(server, changed));
    };
    for (const change of [{ unknown: 1 }, { version: "one" }, { nonce: "AAAA" }, { queries: [] }]) {
      const body = JSON.stringify({ ...good, ...change });
      assert.deepEqual([fits(requestBody, body), await statusOf(body)], [false, 400]);
    }
    assert.equal(await statusOf(JSON.stringify({ ...good, version: "99" })), 404);
    assert.equal(await statusOf(" ".repeat(Math.floor(2 ** 25 / 3) * 4 + 1)), 413);
  }

  const needsATokenOrAFault = ["401", "403", "429", "503", "default"];
  const documented = Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.values(methods)
      .flatMap(({ responses }) => Object.keys(responses))
      .filter((status) => !needsATokenOrAFault.includes(status))
      .map((status) => `${path} ${status}`),
  );
  assert.deepEqual(seen, new Set(documented));
});
