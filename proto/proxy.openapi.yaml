openapi: 3.1.0
info:
  title: Quoth's proxy
  version: "1"
  license: { name: Apache-2.0, identifier: Apache-2.0 }
  description: |
    The REST API of `quoth proxy`, which an app runs beside itself. Keys and answers are in the clear,
    and every answer has been verified. A request's body may be 1 MiB, or 32 MiB for a bundle.
servers:
  - url: http://127.0.0.1:7870
security:
  - {}
  - bearer: []

paths:
  /v1/get:
    parameters: [$ref: "#/components/parameters/Timeout"]
    post:
      operationId: get
      summary: Looks up keys. The server sees how many there are.
      requestBody: { $ref: "#/components/requestBodies/Keys" }
      responses:
        "200": { $ref: "#/components/responses/Matches" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/intersect:
    parameters: [$ref: "#/components/parameters/Timeout"]
    post:
      operationId: intersect
      summary: Finds which items are in a set, and their labels. The server sees how many there are.
      requestBody: { $ref: "#/components/requestBodies/Keys" }
      responses:
        "200": { $ref: "#/components/responses/Matches" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/eval:
    parameters: [$ref: "#/components/parameters/Timeout"]
    post:
      operationId: eval
      summary: Evaluates a circuit once for each set of inputs.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [dataset, inputs]
              additionalProperties: false
              properties:
                dataset: { type: string }
                inputs:
                  description: At most 10,000 named inputs in all.
                  type: array
                  items: { $ref: "#/components/schemas/Values" }
                save: { type: boolean, description: Also return a bundle. It holds no input and no output. }
      responses:
        "200":
          description: The outputs of each evaluation, in order.
          content:
            application/json:
              schema:
                type: object
                required: [outputs, proof]
                properties:
                  outputs: { type: array, items: { $ref: "#/components/schemas/Values" } }
                  proof: { $ref: "#/components/schemas/Proof" }
                  bundle: { $ref: "#/components/schemas/Bytes" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/verify:
    post:
      operationId: verify
      summary: Checks a bundle, and contacts nothing.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [bundle]
              additionalProperties: false
              properties:
                bundle: { $ref: "#/components/schemas/Bytes" }
      responses:
        "200":
          description: What the bundle proves. It has no items unless Merkle paths prove them.
          content:
            application/json:
              schema:
                type: object
                required: [saved_at, items, proof]
                properties:
                  saved_at: { type: integer, format: int64, description: In Unix seconds. What was revoked later does not show. }
                  items: { type: array, items: { $ref: "#/components/schemas/Item" } }
                  proof: { $ref: "#/components/schemas/Proof" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/normalize:
    post:
      operationId: normalize
      summary: Gives the bytes that a key stands for under a dataset's rule.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [rule, key]
              additionalProperties: false
              properties:
                rule: { type: string, examples: [email/v1] }
                key: { type: string }
      responses:
        "200":
          description: The key as it is stored.
          content:
            application/json:
              schema:
                type: object
                required: [key_base64]
                properties:
                  key_base64: { $ref: "#/components/schemas/Bytes" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/datasets:
    parameters: [$ref: "#/components/parameters/Timeout"]
    get:
      operationId: listDatasets
      summary: Lists every dataset in the log.
      responses:
        "200":
          description: The datasets, by name.
          content:
            application/json:
              schema:
                type: object
                required: [datasets]
                properties:
                  datasets: { type: array, items: { $ref: "#/components/schemas/Dataset" } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/rotate-keys:
    post:
      operationId: rotateKeys
      summary: Forgets the keys that `reuse_keys` keeps, and resumes any dataset that a forged reply stopped.
      responses:
        "200":
          description: The keys are gone.
          content:
            application/json:
              schema: { type: object, properties: {} }
        default: { $ref: "#/components/responses/Failure" }
  /healthz:
    get:
      operationId: health
      responses:
        "200": { description: The proxy takes calls. It says nothing of the servers. }
  /metrics:
    get:
      operationId: metrics
      responses:
        "200": { description: Metrics for Prometheus. }
  /openapi.yaml:
    get:
      operationId: openapi
      responses:
        "200": { description: This document. }

components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: Sent on to the servers for this call, in place of the `token_file`.
  parameters:
    Timeout:
      name: grpc-timeout
      in: header
      description: A limit on the whole call, such as `2S` for seconds or `500m` for milliseconds.
      schema: { type: string, pattern: "^[0-9]{1,8}[HMSmun]$" }
  requestBodies:
    Keys:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [dataset, keys]
            additionalProperties: false
            properties:
              dataset: { type: string }
              keys:
                description: A number stands for its decimal digits.
                type: array
                maxItems: 10000
                items: { type: [string, integer], minimum: 0 }
              save: { type: boolean, description: Also return a bundle that proves the answers to anyone who trusts the log. }
              region: { type: string, description: Where phone numbers without a calling code are from., examples: [US] }
              parents: { type: boolean, description: Take each key as a domain or a URL and find it if its host or a parent domain is listed. }
              max_revealed_bits: { type: integer, minimum: 0, description: How many bits of each key's hash the server may learn if the dataset has partitions. }
  responses:
    Matches:
      description: An item for each key, in order.
      content:
        application/json:
          schema:
            type: object
            required: [items, proof]
            properties:
              items: { type: array, items: { $ref: "#/components/schemas/Item" } }
              proof: { $ref: "#/components/schemas/Proof" }
              bundle: { $ref: "#/components/schemas/Bytes" }
    Failure:
      description: |
        400, 403, 404, 405 and 413 are `bad-input`. 429 and 503 are `unavailable`, and trying again is safe;
        429 comes with `Retry-After`. 422 is `unverified`: do not try again, and do not tell the server.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error:
                type: object
                required: [kind, message]
                properties:
                  kind: { enum: [bad-input, unavailable, unverified] }
                  message: { type: string }
                  check: { type: string, description: The short name of the check that failed. }
                  resets_at: { type: integer, format: int64, description: When a spent quota resets in Unix seconds. }
                  bundle: { $ref: "#/components/schemas/Bytes", description: The evidence if `save` was set and a node signed a forgery. }
  schemas:
    Bytes: { type: string, contentEncoding: base64 }
    Level: { enum: [dev, host, sealed] }
    Item:
      type: object
      required: [key, status, version, level, proven, revealed_bits]
      properties:
        key: { type: string }
        status: { enum: [found, absent, invalid, unresolved], description: Only `absent` means that the key is not in the dataset. }
        value: { $ref: "#/components/schemas/Value" }
        value_base64: { $ref: "#/components/schemas/Bytes", description: A raw record in place of `value`. }
        matched: { type: string, description: The longest listed domain that covers the key under `parents`. }
        cause: { type: string, description: Why the key is invalid. }
        version: { type: integer, format: int64 }
        level: { $ref: "#/components/schemas/Level" }
        proven: { type: boolean }
        revealed_bits: { type: integer }
    Value:
      description: One column, several columns, or every value of a repeated key.
      oneOf:
        - { type: string }
        - { type: object, additionalProperties: { type: string } }
        - { type: array, items: { $ref: "#/components/schemas/Value" } }
    Values:
      description: The inputs or the outputs of one evaluation, by name. An output of length 1 is a number.
      type: object
      additionalProperties:
        oneOf:
          - { $ref: "#/components/schemas/Number" }
          - { type: array, items: { $ref: "#/components/schemas/Number" } }
    Number:
      oneOf:
        - { type: number }
        - { enum: [Infinity, -Infinity, NaN], description: Only a float that is an output can be one of these. }
    Proof:
      type: object
      required: [dataset, version, manifest, level, proven, revealed_bits, key_shared, log_size, receipts]
      properties:
        dataset: { type: string }
        version: { type: integer, format: int64 }
        manifest: { type: string, description: The SHA-256 of that version's manifest in hex. }
        level: { $ref: "#/components/schemas/Level", description: The lowest among the receipts. }
        proven: { type: boolean, description: Whether Merkle paths prove the answers against root on a node. }
        revealed_bits: { type: integer, description: How many bits the server could learn about each key. }
        key_shared: { type: boolean, description: Whether the secret key went to an enclave. }
        log_size: { type: integer, format: int64 }
        receipts: { type: array, items: { $ref: "#/components/schemas/Receipt" } }
    Receipt:
      type: object
      required: [shard, partition, node, platform, level, enclave, bytes]
      properties:
        shard: { type: integer }
        partition: { type: [integer, "null"] }
        node: { type: string }
        platform: { type: string }
        level: { $ref: "#/components/schemas/Level" }
        enclave: { type: string, description: The SHA-256 of the program that answered in hex. }
        bytes: { $ref: "#/components/schemas/Bytes" }
    Dataset:
      description: The newest live version that meets the policy. Without one there is only a name and a refusal.
      type: object
      required: [name]
      properties:
        name: { type: string }
        version: { type: [integer, "null"], format: int64 }
        kind: { enum: [keyword, index, set, circuit, other, null] }
        rule: { type: [string, "null"] }
        key_parts: { type: [integer, "null"] }
        records: { type: [integer, "null"], format: int64 }
        partitions: { type: [integer, "null"] }
        revealed_bits: { type: [integer, "null"], description: The `max_revealed_bits` that it takes to ask it. }
        refusal: { type: [string, "null"] }
