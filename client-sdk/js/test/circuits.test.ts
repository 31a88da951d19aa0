// Circuits, with numbers and vectors for inputs and outputs.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { after, test } from "node:test";

import type { Inputs } from "quoth-client";

import { Dev } from "./support/dev.js";

const CIRCUIT = `
slots 2
input x[1]
input pair[2]
product = multiply x pair
first = relinearise product
negated = negate pair
output first[1]
output negated
`;

const dev = await Dev.start();
after(() => dev.stop());
await writeFile(dev.path("shapes.circuit"), CIRCUIT);
await dev.quoth("publish shapes.circuit --name shapes --wait");

for (const protocol of ["grpc", "rest"] as const) {
  test(`a circuit is evaluated and its exchange saved, over ${protocol}`, async () => {
    const client = dev.client({ protocol });
    const inputs = { x: 3, pair: Int32Array.of(-5, 7) };
    const { outputs, proof, bundle } = await client.eval("shapes", inputs, { save: true });
    assert.deepEqual(outputs, { first: -15, negated: [5, -7] });
    assert.deepEqual((await client.verify(bundle ?? assert.fail())).proof, proof);
    assert.equal(proof.proven, false);
    await writeFile(dev.path("shapes.bundle"), bundle ?? "");
    await assert.doesNotReject(dev.quoth("verify shapes.bundle"));
  });
}

test("many evaluations come back in order", async () => {
  const numbers = Array.from({ length: 50 }, (_, x) => x);
  const inputs = numbers.map((x) => ({ x, pair: [x, 0] }));
  const { outputs } = await dev.client().evalMany("shapes", inputs);
  assert.deepEqual(
    outputs.map(({ first }) => first),
    numbers.map((x) => x * x),
  );
});

test("keyed circuits need consent, and give decimals and floats", async () => {
  for (const [text, option, y] of [
    ["y = 0.1 * x / (x < 0)", "--engine sequestered", Infinity],
    ["y = round(x * x, 1) * x", "--refresh", 3.45],
  ] as const) {
    const name = option.split(/\W+/).at(-1) ?? "";
    await writeFile(dev.path("keyed.circuit"), `input x from 0.0 to 9.9\n${text}\noutput y`);
    await dev.quoth(`publish keyed.circuit --name ${name} --wait ${option}`);
    const refusal = { kind: "bad-input", message: /allow_keyed_enclaves/ };
    await assert.rejects(dev.client().eval(name, { x: 1.5 }), refusal);
    const { outputs, proof } = await dev
      .client({ allow_keyed_enclaves: true })
      .eval(name, { x: 1.5 });
    assert.deepEqual([outputs, proof.keyShared], [{ y }, true]);
  }
});

test("bad inputs are named", async () => {
  const client = dev.client();
  for (const [inputs, message] of [
    [{ x: 1 }, /evaluation 1: .*pair/],
    [{ x: 1.5, pair: [1, 2] }, /the input x takes only whole numbers/],
    [{ x: "12", pair: [1, 2] }, /the input x must hold finite numbers/],
    [{ x: 1, pair: [[1, 2]] }, /the input pair must hold finite numbers/],
    [{ x: 200, pair: [200, 0] }, /first could .* -32768 to 32768/],
    [[1, 2], /must be an object/],
  ] as const) {
    await assert.rejects(client.eval("shapes", inputs as Inputs), { kind: "bad-input", message });
  }
  await assert.rejects(client.get("shapes", "1"), { kind: "bad-input", message: /circuit/ });
});
